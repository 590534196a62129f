//! `import` and `export` of bundles.

use serde_json::json;

use crate::support::{Site, rows};

const EAST: [f32; 4] = [1.0, 0.0, 0.0, 0.0];
const WEST: [f32; 4] = [0.0, 1.0, 0.0, 0.0];

fn matrix<const WIDTH: usize>(rows: &[[f32; WIDTH]]) -> Vec<u8> {
    let shape = format!("({}, {WIDTH})", rows.len());
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}");
    let mut bytes = [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
    bytes.extend(rows.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
    bytes
}

/// Two harbours and a ferry between them, with the vectors of some other model.
fn write_bundle(site: &Site) {
    let chunk = |id, text| json!({ "id": format!("c-{id}"), "doc_id": id, "text": text });
    let chunks = [
        chunk("east", "Eastport hides a smuggler. Its ferry goes to Westport."),
        chunk("west", "Westport sells herring."),
    ];
    let entity = |name, description, sources: &[&str]| json!({ "name": name, "type": "town", "description": description, "source_ids": sources });
    let entities = [
        entity("Eastport", "A smuggler's home.", &["c-east", "c-lost"]),
        entity("Westport", "Sells herring, and is the smuggler's goal.", &["c-east", "c-west"]),
    ];
    let ferry = json!({
        "source": "Eastport", "target": "Westport", "keywords": "ferry", "weight": 2.0,
        "description": "The smuggler's route.", "source_ids": ["c-east"],
    });
    let query = json!({ "id": "q", "query": "Fish?", "ll_keywords": ["West"], "hl_keywords": [] });
    site.write_rows("bundle/chunks.jsonl", chunks);
    site.write_rows("bundle/entities.jsonl", entities);
    site.write_rows("bundle/relations.jsonl", [ferry]);
    site.write_rows("bundle/queries.jsonl", [query]);
    for name in ["chunks", "entities"] {
        site.write(&format!("bundle/{name}.npy"), matrix(&[EAST, WEST]));
    }
    for name in ["relations", "queries.q", "queries.ll", "queries.hl"] {
        site.write(&format!("bundle/{name}.npy"), matrix(&[WEST]));
    }
}

#[test]
fn another_models_bundle_takes_vectors_until_it_is_embedded_again() {
    let site = Site::small();
    write_bundle(&site);
    let report = site.ok(&["import", "bundle"]);
    assert!(report.contains("vectors only") && report.contains("1 source id"), "{report}");
    assert_eq!(site.counts(), [2, 2, 2, 1]);
    let line = &rows(&site.ok(&["query", "--batch", "bundle", "--mode", "local"]))[0];
    assert_eq!(line["entities"], json!(["Westport"]));
    assert_eq!(line["relations"], json!([["Eastport", "Westport"]]));

    site.write("note.txt", "A new pier.");
    site.refuses(&["query", "Who sells herring?"], 1, "configure --embed");
    site.refuses(&["ingest", "note.txt"], 1, "configure --embed");
    site.ok(&["configure", "--embed"]);
    assert!(site.ok(&["query", "Who sells herring?"]).contains("Westport sells herring."));
    site.refuses(&["query", "--batch", "bundle"], 1, "4 dimensions, and the vault has 384");
    site.refuses(&["import", "bundle"], 1, "import it into a new vault");
}

#[test]
fn an_imported_description_does_not_keep_an_erased_fact() {
    let site = Site::small();
    write_bundle(&site);
    site.ok(&["import", "bundle"]);
    site.ok(&["configure", "--embed"]);
    site.ok(&["erase", "east"]);
    let exported = site.exported();
    assert!(!json!(exported).to_string().contains("smuggler"));
    assert_eq!(site.counts(), [1, 1, 1, 0]);
    assert_eq!(exported[1][0]["description"], "Westport sells herring.");
}

#[test]
fn a_damaged_bundle_makes_no_vault() {
    let site = Site::new();
    let whole = matrix(&[EAST, WEST]);
    for (file, contents, message) in [
        ("entities.npy", matrix(&[EAST, [0.0, f32::NAN, 0.0, 0.0]]), "entities.npy, row 2"),
        ("entities.npy", matrix(&[EAST, [0.0; 4]]), "entities.npy, row 2"),
        ("entities.npy", matrix(&[[1.0; 3], [2.0; 3]]), "dimensions"),
        ("entities.npy", matrix(&[EAST]), "entities."),
        ("chunks.npy", whole[..whole.len() - 3].to_vec(), "chunks.npy"),
        ("chunks.npy", Vec::new(), "chunks.npy"),
        ("relations.jsonl", b"{\"source\": \"Eastp".to_vec(), "relations.jsonl, line 1"),
    ] {
        write_bundle(&site);
        site.write(&format!("bundle/{file}"), contents);
        site.refuses(&["import", "bundle"], 1, message);
    }
}

#[test]
fn an_export_imports_as_the_same_contents() {
    let (site, copy) = (Site::clinic(), Site::small());
    site.ok(&["export", "bundle"]);
    site.refuses(&["export", "bundle"], 1, "not empty");
    let report = copy.json(&["import", site.path("bundle").to_str().unwrap()]);
    assert_eq!(report["vectors"], "kept");
    assert_eq!(copy.exported(), site.exported());
}
