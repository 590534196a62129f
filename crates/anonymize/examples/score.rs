//! Scores the anonymiser on labelled JSON Lines rows `{text, spans: [{start, end, label}]}`, whose
//! offsets count characters: how many words inside spans go, and how many outside them stay.
//!
//! With `even` or `odd` it takes only rows with such a `template_id`, and with `show` it prints
//! each row that has a miss. With `check` it fails below 92% removed or 95% kept.

use std::collections::BTreeMap;
use std::error::Error;

use serde::Deserialize;
use veilrag_anonymize::{Anonymizer, Directory, Key, Part, StoredRules};
use veilrag_crypto::Secret;
use veilrag_models::{LocalTagger, ModelSource, Precision};

/// These say something of a person, and identify nobody.
const IGNORED: [&str; 3] = ["TITLE", "NRP", "AGE"];

#[derive(Deserialize)]
struct Row {
    text: String,
    spans: Vec<Span>,
    #[serde(default)]
    template_id: u32,
}

#[derive(Deserialize)]
struct Span {
    start: usize,
    end: usize,
    label: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let lines = std::fs::read_to_string(arguments.first().ok_or("give a file")?)?;
    let mut rows = lines.lines().map(serde_json::from_str).collect::<Result<Vec<Row>, _>>()?;
    rows.retain(|row| !has(["odd", "even"][row.template_id as usize % 2]));

    let tagger = LocalTagger::load(&ModelSource::Hub, Precision::Int8)?;
    let (key, rules) = (Key(Secret::from_bytes([0; 32])), StoredRules::default());
    let directory = Directory::default();
    let anonymizer = Anonymizer::new(&key, &rules, &tagger, &directory)?;
    let word = regex::Regex::new(r"\w+")?;
    // For each label, and for none: the words, and how many of them are gone.
    let mut counts = BTreeMap::<&str, [u32; 2]>::new();
    for Row { text, spans, .. } in &rows {
        let scrubbed = anonymizer.scrub(&[Part::Prose(text)])?;
        let mut wrong = Vec::new();
        for found in word.find_iter(text) {
            let start = text[..found.start()].chars().count();
            let span = spans
                .iter()
                .find(|it| it.start < start + found.as_str().chars().count() && start < it.end);
            let label = span.map_or("", |span| &span.label);
            let is_gone = scrubbed.replaced[0]
                .iter()
                .any(|it| it.start <= found.start() && found.end() <= it.end);
            if !IGNORED.contains(&label) {
                let [all, gone] = counts.entry(label).or_default();
                (*all, *gone) = (*all + 1, *gone + u32::from(is_gone));
                wrong
                    .extend((is_gone == label.is_empty()).then(|| {
                        format!("{}{}", ["-", "+"][usize::from(is_gone)], found.as_str())
                    }));
            }
        }
        if has("show") && !wrong.is_empty() {
            println!("{} {text:?}", wrong.join(" "));
        }
    }
    let share = |[all, gone]: [u32; 2]| f64::from(gone) / f64::from(all);
    let outside = counts.remove("").unwrap_or_default();
    counts
        .iter()
        .for_each(|(label, count)| println!("{label:18} {:.3} of {}", share(*count), count[0]));
    let inside = [0, 1].map(|column| counts.values().map(|count| count[column]).sum());
    println!(
        "removed {:.3} of {}, kept {:.3} of {}",
        share(inside),
        inside[0],
        1.0 - share(outside),
        outside[0]
    );
    let is_enough = share(inside) >= 0.92 && share(outside) <= 0.05;
    if is_enough || !has("check") { Ok(()) } else { Err("that is too little".into()) }
}
