//! Each mode's quality on the user's own questions, side by side.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use veilrag::eval::{Row, Scores};
use veilrag::{Error, Mode, Query, read_gold_queries};

use super::ask::PASSAGES;
use super::count;
use super::query::open_for;
use crate::arguments::SearchArguments;
use crate::failure::Failure;
use crate::session::Session;

#[derive(Args)]
#[command(after_help = "The top 8 chunks are judged, or as many as --chunk-top-k says. With \
    --rerank, each mode is tried with and without.")]
pub struct EvalArguments {
    /// JSON Lines rows {question, gold}, where gold lists the documents, chunks or files that answer it
    questions: PathBuf,
    /// Only this mode (repeatable) [default: all]
    #[arg(long = "mode", value_name = "M", value_delimiter = ',')]
    modes: Option<Vec<Mode>>,
    #[command(flatten)]
    search: SearchArguments,
}

pub fn run(session: &Session, arguments: &EvalArguments) -> Result<(), Failure> {
    let EvalArguments { questions, modes, search } = arguments;
    let questions = read_gold_queries(questions).map_err(Error::from)?;
    let upcoming = questions.iter().map(|it| search.shape(Query::new(&it.question)));
    let mut vault = open_for(session, &Vec::from_iter(upcoming))?;
    let like =
        search.shape(Query { limits: Some(search.limits(&vault, PASSAGES)), ..Query::default() });
    let rows = vault.evaluate(&questions, &like, modes.as_deref().unwrap_or(&Mode::ALL))?;
    vault.close()?;

    let k = like.limits.map_or(PASSAGES, |limits| limits.chunk_top_k);
    let cells = |it: Scores| format!("{:>8.3}{:>8.3}{:>10.3}", it.recall, it.ndcg, it.all_gold);
    let line = |&Row { mode, reranked, private, exact, overlap }: &Row| {
        let name = format!("{mode}{}", if reranked { ", reranked" } else { "" });
        format!("{name:<20}{}  {}{overlap:>10.3}", cells(private), cells(exact))
    };
    let columns = "  recall    nDCG  all gold";
    let head = [
        format!("The top {k} chunks for {}:", count(questions.len(), "question")),
        format!("{:<22}{:<28}exact search", "", "this vault"),
        format!("{:<20}{columns}  {columns}   overlap", "mode"),
    ];
    let report = json!({ "questions": questions.len(), "k": k, "results": rows });
    session.report(&report, head.into_iter().chain(rows.iter().map(line)))
}
