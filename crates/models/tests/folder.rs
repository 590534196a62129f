//! Loading from a folder, with a model small enough to write and spoil in each test.

use std::fs;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;
use veilrag_models::{Embedder, Error, LocalEmbedder, ModelSource, Precision};

const WIDTH: usize = 12;
const INNER: usize = 20;

/// One layer of BERT, with five tokens and eight positions.
struct TinyModel(TempDir);

impl TinyModel {
    fn new() -> Self {
        let model = Self(tempfile::tempdir().unwrap());
        let config = json!({
            "model_type": "bert", "vocab_size": 5, "max_position_embeddings": 8,
            "type_vocab_size": 2, "num_hidden_layers": 1, "num_attention_heads": 3,
            "hidden_size": WIDTH, "intermediate_size": INNER, "layer_norm_eps": 1e-12,
        });
        let tokenizer = json!({
            "pre_tokenizer": { "type": "BertPreTokenizer" },
            "post_processor": { "type": "BertProcessing", "cls": ["<", 1], "sep": [">", 2] },
            "model": {
                "type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": { "?": 0, "<": 1, ">": 2, "the": 3, "cat": 4 },
            },
        });
        model.write("config.json", config.to_string());
        model.write("tokenizer.json", tokenizer.to_string());
        model.write_weights(Dtype::F32, f32::sin);
        model
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn write_weights(&self, dtype: Dtype, weight: fn(f32) -> f32) {
        let values: Vec<_> = (0..WIDTH * INNER).map(|at| weight((at * at) as f32)).collect();
        let tensors = tensor_shapes().into_iter().map(|(name, shape)| {
            let bytes = bytemuck::cast_slice(&values[..shape.iter().product()]);
            (name, TensorView::new(dtype, shape, bytes).unwrap())
        });
        self.write("model.safetensors", safetensors::serialize(tensors, None).unwrap());
    }

    /// Sets one key of a JSON file, which is created if it is missing.
    fn set(&self, name: &str, key: &str, value: Value) {
        let contents = fs::read(self.0.path().join(name)).unwrap_or(b"{}".into());
        let mut settings: Value = serde_json::from_slice(&contents).unwrap();
        settings[key] = value;
        self.write(name, settings.to_string());
    }

    fn load(&self, precision: Precision) -> Result<LocalEmbedder, Error> {
        LocalEmbedder::load(&ModelSource::Folder(self.0.path().to_owned()), precision)
    }

    fn assert_refused(&self, phrase: &str) {
        let message = self.load(Precision::Int8).err().expect(phrase).to_string();
        assert!(message.contains(phrase), "{message}");
    }
}

fn tensor_shapes() -> Vec<(String, Vec<usize>)> {
    let tables = [("word", 5), ("position", 8), ("token_type", 2)];
    let mut shapes =
        Vec::from(tables.map(|(kind, rows)| {
            (format!("embeddings.{kind}_embeddings.weight"), vec![rows, WIDTH])
        }));
    let blocks: [(_, &[usize]); 9] = [
        ("embeddings.LayerNorm", &[WIDTH]),
        ("encoder.layer.0.attention.self.query", &[WIDTH, WIDTH]),
        ("encoder.layer.0.attention.self.key", &[WIDTH, WIDTH]),
        ("encoder.layer.0.attention.self.value", &[WIDTH, WIDTH]),
        ("encoder.layer.0.attention.output.dense", &[WIDTH, WIDTH]),
        ("encoder.layer.0.attention.output.LayerNorm", &[WIDTH]),
        ("encoder.layer.0.intermediate.dense", &[INNER, WIDTH]),
        ("encoder.layer.0.output.dense", &[WIDTH, INNER]),
        ("encoder.layer.0.output.LayerNorm", &[WIDTH]),
    ];
    for (block, shape) in blocks {
        shapes.push((format!("{block}.weight"), shape.to_vec()));
        shapes.push((format!("{block}.bias"), shape[..1].to_vec()));
    }
    shapes
}

#[test]
fn a_model_of_awkward_sizes_runs_in_both_precisions() {
    let model = TinyModel::new();
    let [rounded, exact] = [Precision::Int8, Precision::Float32].map(|precision| {
        let embedder = model.load(precision).unwrap();
        assert_eq!((embedder.window(), embedder.id().dimension), (6, WIDTH));
        embedder.embed(&[&"the cat sat ".repeat(9)]).unwrap().remove(0)
    });
    assert!(rounded.iter().zip(exact).map(|(x, y)| x * y).sum::<f32>() > 0.998);
}

#[test]
fn the_fingerprint_follows_the_three_files_and_not_their_place() {
    let fingerprint =
        |model: &TinyModel| model.load(Precision::Int8).unwrap().id().fingerprint.clone();
    let original = fingerprint(&TinyModel::new());
    let [copy, config, tokenizer, weights] = [(); 4].map(|()| TinyModel::new());
    copy.set("1_Pooling/config.json", "pooling_mode_mean_tokens", json!(true));
    config.set("config.json", "layer_norm_eps", json!(1e-5));
    tokenizer.set("tokenizer.json", "normalizer", json!({ "type": "Lowercase" }));
    weights.write_weights(Dtype::F32, f32::cos);

    assert_eq!(fingerprint(&copy), original);
    for changed in [config, tokenizer, weights] {
        assert_ne!(fingerprint(&changed), original);
    }
}

#[test]
fn settings_that_would_give_wrong_vectors_are_refused_by_name() {
    let cases = [
        ("config.json", "model_type", json!("mpnet"), "model_type = \"mpnet\""),
        ("config.json", "hidden_act", json!("relu"), "relu"),
        ("config.json", "position_embedding_type", json!("relative_key"), "relative_key"),
        ("config.json", "is_decoder", json!(true), "is_decoder"),
        ("config.json", "architectures", json!(["BertForTokenClassification"]), "architecture"),
        ("config.json", "num_attention_heads", json!(0), "no possible model"),
        ("config.json", "num_attention_heads", json!(5), "no possible model"),
        ("config.json", "num_hidden_layers", json!(2), "no tensor encoder.layer.1"),
        ("config.json", "intermediate_size", json!(24), "makes it [24, 12]"),
        ("config.json", "vocab_size", json!(4), "tokens beyond"),
        ("tokenizer.json", "post_processor", json!(null), "0 special tokens"),
        ("1_Pooling/config.json", "pooling_mode_cls_token", json!(true), "cls_token"),
        ("1_Pooling/config.json", "pooling_mode", json!("max"), "max"),
        ("config_sentence_transformers.json", "default_prompt_name", json!("query"), "prompt"),
        ("sentence_bert_config.json", "do_lower_case", json!(true), "lower-casing"),
    ];
    for (name, key, value, phrase) in cases {
        let model = TinyModel::new();
        model.set(name, key, value);
        model.assert_refused(phrase);
    }
    let model = TinyModel::new();
    model.write("modules.json", r#"[{"path": "2", "type": "sentence_transformers.models.Dense"}]"#);
    model.assert_refused("Dense");
}

#[test]
fn a_cut_empty_or_missing_file_is_named() {
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        let model = TinyModel::new();
        let path = model.0.path().join(name);
        let whole = fs::read(&path).unwrap();
        for length in [whole.len() - 1, 0] {
            model.write(name, &whole[..length]);
            model.assert_refused(&format!("{name} is not valid"));
        }
        fs::remove_file(&path).unwrap();
        model.assert_refused(&format!("cannot read {}", path.display()));
    }
}

#[test]
fn unusable_weights_give_errors_and_never_vectors() {
    let model = TinyModel::new();
    model.write_weights(Dtype::I32, f32::sin);
    model.assert_refused("I32 weights");
    model.write_weights(Dtype::F32, |_| f32::NAN);
    model.assert_refused("not finite");
    model.write_weights(Dtype::F32, |_| 0.0);
    let outcome = model.load(Precision::Int8).unwrap().embed(&["the cat"]);
    assert!(matches!(outcome, Err(Error::Malformed { .. })));
}
