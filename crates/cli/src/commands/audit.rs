//! What the store sees of some questions, side by side.

use std::path::Path;

use serde_json::json;
use veilrag::audit::{Audit, Auditor, Difference, FALSE_ALARMS, RequestView, View};
use veilrag::{Filter, Options, Query, Vault};

use super::count;
use crate::failure::Failure;
use crate::session::Session;

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LISTED_DIFFERENCES: usize = 12;
const NOTHING: &str = "(the same, filtered so that it finds nothing)";

pub fn run(session: &Session, questions: &[String], trials: u32) -> Result<(), Failure> {
    let (mut labels, mut queries) =
        (questions.to_vec(), Vec::from_iter(questions.iter().map(Query::new)));
    if let [only] = &queries[..] {
        queries.push(Query { filter: Filter::nothing(), ..only.clone() });
        labels.push(NOTHING.to_owned());
    }
    let auditor = Auditor::default();
    let open = |directory: &Path, options| {
        Vault::open(directory, auditor.watching(Options { upcoming: queries.clone(), ..options }))
    };
    let (audit, is_snapshot) = session.with_vault_from(open, |vault| {
        Ok((auditor.run(vault, &queries, trials)?, vault.is_snapshot()))
    })?;
    let report = json!({ "questions": labels, "audit": audit });
    let printed = session.report(&report, lines(&labels, &audit, is_snapshot));
    if audit.differences.is_empty() { printed } else { Err(Failure::ToldApart { is_snapshot }) }
}

fn lines(labels: &[String], audit: &Audit, is_snapshot: bool) -> Vec<String> {
    let mut lines =
        Vec::from_iter(labels.iter().enumerate().map(|(at, it)| format!("{}  {it}", letter(at))));
    lines.push(String::new());
    lines.push(format!("What the store saw, as medians of {} runs of each:", 2 * audit.trials));
    lines.extend(table(&audit.views, is_snapshot));
    lines.push(String::new());
    if audit.views[0].requests.len() == 1 {
        lines.push(
            "This vault is all in memory, so a query reads nothing from the store.".to_owned(),
        );
    } else {
        lines.push("Where the rounds read, with the store cut into equally busy parts:".to_owned());
        lines.extend(picture(&audit.views));
    }
    lines.push("Where the same results would be read with encryption alone:".to_owned());
    lines.extend(picture(&audit.control_views));
    lines.push(String::new());

    let Audit { measures, differences, control_differences, .. } = audit;
    if differences.is_empty() {
        lines.push(format!(
            "Not told apart: none of {measures} measures of size, place and time differs."
        ));
    } else {
        lines.push(format!(
            "TOLD APART. Chance does this at most once in {} audits:",
            1.0 / FALSE_ALARMS
        ));
        lines.extend(differences.iter().take(LISTED_DIFFERENCES).map(
            |Difference { group, measure, medians: [own, rest], .. }| {
                format!("  {}  {measure}: a median of {own}, against {rest}", letter(*group))
            },
        ));
        let more = differences.len().saturating_sub(LISTED_DIFFERENCES);
        lines.extend((more > 0).then(|| format!("  and {more} more, which --json lists")));
    }
    let mut found = Vec::from_iter(control_differences.iter().map(|it| &it.measure));
    found.sort();
    found.dedup();
    lines.push(match found.len() {
        0 => "These questions have the same results, so this shows little; ask different ones."
            .into(),
        found => format!(
            "With encryption alone, the same test tells them apart by {}.",
            count(found, "measure")
        ),
    });
    lines
}

fn table(views: &[View], is_snapshot: bool) -> Vec<String> {
    let row = |name: &str, cell: &dyn Fn(usize, &View) -> String| {
        let cells = views.iter().enumerate().map(|(at, view)| format!("{:>12}", cell(at, view)));
        format!("{name:<24}{}", cells.collect::<Vec<_>>().concat())
    };
    let mut rows = vec![
        row("", &|at, _| letter(at).to_string()),
        row("requests", &|_, view| view.requests.len().to_string()),
    ];
    let made = views[0].requests.len();
    for index in 0..made {
        let request = match made - index {
            1 if !is_snapshot => "commit".to_owned(),
            2 if !is_snapshot => "eviction".to_owned(),
            _ => format!("round {}", index + 1),
        };
        let mut add = |name: &str, show: fn(&RequestView) -> String| {
            let cell = |_, view: &View| view.requests.get(index).map_or_default(show);
            rows.push(row(&format!("{request:<10}{name}"), &cell));
        };
        if index > 0 {
            add("after, ms", |it| format!("{:.2}", it.gap_micros as f64 / 1e3));
        }
        add("locations", |it| it.locations.to_string());
        add("bytes", |it| it.bytes.to_string());
    }
    rows
}

fn picture(views: &[View]) -> impl Iterator<Item = String> {
    let most = views.iter().flat_map(|view| view.places.iter().copied()).max().unwrap_or(0).max(1);
    views.iter().enumerate().map(move |(at, view)| {
        let bars = view.places.iter().map(|count| BARS[(count * 8).div_ceil(most) as usize]);
        format!("{}  |{}|", letter(at), bars.collect::<String>())
    })
}

fn letter(index: usize) -> char {
    char::from(b'A' + index as u8)
}
