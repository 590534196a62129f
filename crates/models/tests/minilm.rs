//! The default model against its published ONNX form. The first run downloads it.

use std::sync::LazyLock;

use veilrag_models::{Embedder, LocalEmbedder, ModelSource, Precision};

const QUERY: &str = "Which weaknesses let an attacker read memory outside a buffer?";
const ACCENTS: &str = "Crème brûlée in 東京 costs ¥800.";

static INT8: LazyLock<LocalEmbedder> =
    LazyLock::new(|| LocalEmbedder::load(&ModelSource::Hub, Precision::Int8).unwrap());
static FLOAT32: LazyLock<LocalEmbedder> =
    LazyLock::new(|| LocalEmbedder::load(&ModelSource::Hub, Precision::Float32).unwrap());

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// Every 64th coordinate, from onnxruntime 1.32 on Xenova/all-MiniLM-L6-v2's `onnx/model.onnx`,
/// cut at 256 tokens, mean-pooled and normalised.
#[test]
fn float32_agrees_with_onnxruntime() {
    let cases = [
        ("", [-0.11884, -0.07584, 0.00733, -0.08648, -0.05063, -0.04672]),
        (QUERY, [0.06237, 0.00955, -0.03228, -0.01745, 0.03488, -0.01307]),
        (ACCENTS, [0.07373, -0.01176, -0.07375, -0.02337, 0.03901, 0.04806]),
        (&[QUERY; 30].join(" "), [0.02633, 0.01265, -0.06506, -0.02409, 0.05753, -0.00375]),
    ];
    for (text, expected) in cases {
        let vector = FLOAT32.embed(&[text]).unwrap().remove(0);
        assert_eq!(vector.len(), 384);
        for (found, expected) in vector.iter().step_by(64).zip(expected) {
            assert!((found - expected).abs() < 1e-5, "{found} for {expected} in {text:?}");
        }
    }
}

#[test]
fn int8_gives_unit_vectors_close_to_float32() {
    let passage = [QUERY, ACCENTS].repeat(20).join(" ");
    let texts = ["dog", "CWE-79", "metformin 500 mg twice daily", QUERY, ACCENTS, &passage];
    for (rounded, exact) in INT8.embed(&texts).unwrap().iter().zip(FLOAT32.embed(&texts).unwrap()) {
        assert!((dot(rounded, rounded) - 1.0).abs() < 1e-5);
        assert!(dot(rounded, &exact) >= 0.998, "cosine {}", dot(rounded, &exact));
    }
}

#[test]
fn a_vector_depends_on_neither_its_batch_nor_the_count_of_threads() {
    let passage = QUERY.repeat(14);
    let texts = [QUERY, "", &passage, ACCENTS, "\0"];
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for embedder in [&*INT8, &*FLOAT32] {
        let alone = one_thread.install(|| texts.map(|text| embedder.embed(&[text]).unwrap()));
        assert_eq!(embedder.embed(&texts).unwrap(), alone.concat());
        assert_eq!(embedder.embed(&[]).unwrap().len(), 0);
    }
}

#[test]
fn exactly_a_window_is_read_and_everything_is_counted() {
    assert_eq!(INT8.window(), 254);
    assert_eq!([INT8.count_tokens(""), INT8.count_tokens(&"cat ".repeat(1000))], [0, 1000]);

    let ending = |cats, word| INT8.embed(&[&("cat ".repeat(cats) + word)]).unwrap();
    assert_ne!(ending(253, "dog"), ending(253, "bird"));
    assert_eq!(ending(254, "dog"), ending(250_000, "bird"));
}

#[test]
fn the_default_identity_is_that_of_the_loaded_model() {
    assert_eq!(INT8.id(), &LocalEmbedder::default_id());
    assert_eq!(FLOAT32.id(), INT8.id());
    // Vaults record this. It is what `sha256sum` of the three files, piped to itself, prints.
    assert_eq!(
        INT8.id().fingerprint,
        "843a1ab71ebc52c11094cfbef57c4a45525e2aa0a7bcda0cdaaef97bf2dd9b2f"
    );
}
