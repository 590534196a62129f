//! One text from a record's fragments. It depends on their set, and not on their arrival.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::{Fragment, RecordText, SEPARATOR, Subject, UNKNOWN_TYPE};

/// How many extracted fragments can shape a record's text. LightRAG has an LLM summarise at this
/// count; with none, the most salient stand for the rest.
pub const SHOWN_FRAGMENTS: usize = 8;
/// How many extracted sources retrieval follows, as in LightRAG.
pub const CITED_SOURCES: usize = 200;
/// No more extracted descriptions are added past this, so that top-k records fit their budget.
const EXTRACTED_BYTES: usize = 480;

/// Adds `new` to a record's imported fragments.
///
/// A fragment with all the sources of another, and more, is a later version of it, and only that
/// one is kept. Of two with the same sources the first stays, since it may have been edited.
pub fn add_imported(fragments: &mut Vec<Fragment>, new: Fragment) {
    if fragments.iter().any(|old| *old == new || covers(old, &new)) {
        return;
    }
    fragments.retain(|old| !covers(&new, old));
    fragments.push(new);
    sort_imported(fragments);
}

/// Puts imported fragments in an order that does not depend on their arrival.
pub fn sort_imported(fragments: &mut [Fragment]) {
    fragments.sort_by(|a, b| (&a.description, &a.label).cmp(&(&b.description, &b.label)));
}

/// The text of a record, from all its `imported` fragments and the label and description of its
/// first [`SHOWN_FRAGMENTS`] `extracted` ones. One imported fragment alone is shown as it came.
pub fn merge(subject: Subject, imported: &[Fragment], extracted: &[(&str, &str)]) -> RecordText {
    let (label, description) = if let ([only], []) = (imported, extracted) {
        (only.label.clone(), only.description.clone())
    } else {
        let labels = imported.iter().map(|fragment| fragment.label.as_str());
        let labels: Vec<_> = labels.chain(extracted.iter().map(|&(label, _)| label)).collect();
        let label = match subject {
            Subject::Entity(_) => commonest_type(&labels).to_owned(),
            Subject::Relation(..) => all_keywords(&labels),
        };
        (label, describe(imported, extracted))
    };
    RecordText {
        subject,
        label,
        description,
        imported_weight: imported.iter().fold(0.0, |sum, fragment| sum + fragment.weight),
        created_at: imported.iter().filter_map(|fragment| fragment.created_at).min(),
    }
}

fn covers(wider: &Fragment, narrower: &Fragment) -> bool {
    let sources: FxHashSet<_> = wider.all_sources().collect();
    !narrower.sources.is_empty() && narrower.all_sources().all(|chunk| sources.contains(&chunk))
}

fn describe(imported: &[Fragment], extracted: &[(&str, &str)]) -> String {
    let mut seen = FxHashSet::from_iter([""]);
    let parts = imported.iter().flat_map(|fragment| fragment.description.split(SEPARATOR));
    let mut parts: Vec<_> = parts.filter(|&part| seen.insert(part)).collect();
    let mut bytes = 0;
    for &(_, description) in extracted {
        if bytes < EXTRACTED_BYTES && seen.insert(description) {
            bytes += description.len();
            parts.push(description);
        }
    }
    parts.join(SEPARATOR)
}

/// A tie goes to the earlier fragment.
fn commonest_type<'a>(labels: &[&'a str]) -> &'a str {
    let votes = |label: &&str| labels.iter().filter(|&other| other == label).count();
    let known = labels.iter().copied().filter(|&label| label != UNKNOWN_TYPE);
    known.min_by_key(|label| Reverse(votes(label))).unwrap_or(UNKNOWN_TYPE)
}

fn all_keywords(labels: &[&str]) -> String {
    let words = labels.iter().flat_map(|label| label.split(',')).map(str::trim);
    let words: BTreeSet<_> = words.filter(|word| !word.is_empty()).collect();
    Vec::from_iter(words).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    fn imported(sources: &[u32], label: &str, description: &str) -> Fragment {
        Fragment {
            origin: Origin::Imported,
            sources: sources.to_vec(),
            further_sources: Vec::new(),
            label: label.to_owned(),
            description: description.to_owned(),
            weight: 2.0,
            salience: 0,
            created_at: None,
        }
    }

    fn arrive(fragments: &[&Fragment]) -> Vec<Fragment> {
        let mut all = Vec::new();
        fragments.iter().for_each(|&fragment| add_imported(&mut all, fragment.clone()));
        all
    }

    #[test]
    fn fragments_merge_alike_in_any_order() {
        let (one, two) = (imported(&[1], "b, a", "x<SEP>y"), imported(&[2], "c,a", "y<SEP>z"));
        assert_eq!(arrive(&[&one, &two]), arrive(&[&two, &one]));
        let text = merge(Subject::relation("B", "A"), &arrive(&[&two, &one]), &[("d", "z")]);
        assert_eq!(text.embedded(), "a,b,c,d\tA\nB\nx<SEP>y<SEP>z");
        assert_eq!(text.imported_weight.to_bits(), 4.0f64.to_bits());
    }

    #[test]
    fn a_later_import_of_the_same_sources_replaces_the_earlier() {
        let (old, new) = (imported(&[1], "t", "old"), imported(&[1, 2], "t", "new"));
        assert_eq!(arrive(&[&old, &new, &new]), arrive(&[&new, &old]));
        assert_eq!(arrive(&[&old, &new]), [new]);
        let (one, two) = (imported(&[], "t", "one"), imported(&[], "t", "two"));
        assert_eq!(arrive(&[&two, &one, &two]), [one, two]);
    }

    #[test]
    fn the_commonest_known_type_wins() {
        let labels = [UNKNOWN_TYPE, UNKNOWN_TYPE, UNKNOWN_TYPE, "place", "person", "person"];
        assert_eq!(commonest_type(&labels), "person");
        assert_eq!(commonest_type(&labels[..5]), "place");
    }
}
