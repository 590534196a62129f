//! Entities and relations, changed by hand.

use serde_json::{Value, json};

use crate::support::Site;

/// Each entity's name, type and description, then each relation's ends, keywords and weight.
fn graph(site: &Site) -> Value {
    let [_, entities, relations] = site.exported();
    let entity = |row: &Value| json!([row["name"], row["type"], row["description"]]);
    let edge = |row: &Value| json!([row["source"], row["target"], row["keywords"], row["weight"]]);
    let mut rows: Vec<_> = entities.iter().map(entity).chain(relations.iter().map(edge)).collect();
    rows.sort_by_key(|row| (row[3].is_f64(), row[0].to_string()));
    rows.into()
}

#[test]
fn records_are_created_edited_merged_and_deleted() {
    let site = Site::small();
    site.ok(&["entity", "create", "Tern", "--type", "boat", "--description", "A lifeboat."]);
    site.ok(&["entity", "create", "Quay", "--type", "place"]);
    site.ok(&["relation", "create", "Tern", "Quay", "--keywords", "moored"]);
    site.ok(&["entity", "edit", "Quay", "--description", "Of granite."]);
    site.ok(&["relation", "edit", "Quay", "Tern", "--weight", "3"]);
    site.ok(&["entity", "merge", "Tern", "--into", "Gannet"]);
    assert_eq!(
        graph(&site),
        json!([
            ["Gannet", "boat", "A lifeboat."],
            ["Quay", "place", "Of granite."],
            ["Gannet", "Quay", "moored", 3.0],
        ])
    );
    assert!(site.ok(&["query", "Where is the Gannet moored?"]).contains("A lifeboat."));

    site.refuses(&["entity", "create", "Quay", "--type", "pier"], 1, "already has entity");
    site.refuses(&["entity", "edit", "quay", "--type", "pier"], 1, "spell it exactly");
    site.refuses(&["entity", "merge", "Tern", "--into", "Tern"], 1, "no entity \"Tern\"");
    site.refuses(&["relation", "edit", "Quay", "Gannet", "--weight", "NaN"], 1, "finite");

    site.ok(&["relation", "delete", "Quay", "Gannet"]);
    site.ok(&["entity", "delete", "Gannet"]);
    assert_eq!(graph(&site), json!([["Quay", "place", "Of granite."]]));
}
