//! An answer with its citations. Only veilrag's own lines start at the margin, so neither a
//! document nor an LLM can forge one.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Args;
use veilrag::ask::{Passage, Reply, Turn};
use veilrag::parts::ingest::jsonl;
use veilrag::{Error, Mode, Query, Rules, Step};

use super::query::open_for;
use crate::arguments::SearchArguments;
use crate::failure::Failure;
use crate::meter::printable;
use crate::session::Session;

/// How many an answer draws on, unless more are asked for.
pub(super) const PASSAGES: u32 = 8;
const INDENT: &str = "    ";

#[derive(Args)]
#[command(
    after_help = "It draws on 8 passages, or as many as --chunk-top-k says. Name an LLM with \
    --llm-url and --llm-model."
)]
pub struct AskArguments {
    /// The question [default: a conversation, with a question on each line of standard input]
    question: Option<String>,
    /// naive, local, global, hybrid, mix or multihop [default: multihop]
    #[arg(long, value_name = "M")]
    mode: Option<Mode>,
    /// Earlier turns: JSON Lines rows {question, answer}, as --json prints them
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Replace identifiers in the answer and its passages with pseudonyms
    #[arg(long, alias = "anonymise")]
    anonymize: bool,
    #[command(flatten)]
    search: SearchArguments,
}

pub fn run(session: &Session, arguments: &AskArguments) -> Result<(), Failure> {
    let read = |path: &PathBuf| jsonl::read_all(path, |line| line.parse()).map_err(Error::from);
    let mut history: Vec<Turn> =
        arguments.history.as_ref().map(read).transpose()?.unwrap_or_default();
    if let Some(question) = &arguments.question {
        return answer(session, arguments, question, &history).map(drop);
    }
    if std::io::stdin().is_terminal() {
        session.warn("Ask a question on each line. Ctrl-D ends.");
    }
    while let Some(question) = next_line(session)? {
        match Query::new(&question).check_text() {
            Ok(()) => history.push(answer(session, arguments, question.trim(), &history)?),
            Err(_) if question.trim().is_empty() => {}
            Err(cause) => session.warn(&cause.to_string()),
        }
    }
    Ok(())
}

/// The vault is open only for the search, so that others can use it while the LLM writes, and the
/// store cannot time that.
fn answer(
    session: &Session,
    arguments: &AskArguments,
    question: &str,
    history: &[Turn],
) -> Result<Turn, Failure> {
    let query = arguments.search.shape(Query::new(question));
    let mut vault = open_for(session, &[query.after(history)])?;
    let mode = arguments.mode.unwrap_or(vault.best_mode());
    let query = Query { mode, limits: Some(arguments.search.limits(&vault, PASSAGES)), ..query };
    let brief = vault.brief(&query, history)?;
    let scrubber = arguments.anonymize.then(|| vault.scrubber(&Rules::default()));
    vault.close()?;

    let (mut printed, mut margin) = (Ok(()), INDENT);
    let reply = brief.answer(scrubber.transpose()?.as_mut(), &mut |piece| {
        if !session.json {
            printed = session.print(&(std::mem::take(&mut margin).to_owned() + &indented(piece)));
        }
        printed.is_ok() && session.carry_on().is_ok()
    });
    if margin.is_empty() {
        printed.and_then(|()| session.print("\n"))?;
    }
    session.carry_on()?;
    let reply = reply?;
    if session.json {
        session.print_json(&reply)?;
    } else {
        session.print(&sources(&reply))?;
    }
    Ok(reply.turn)
}

/// The passages that the answer cites, or with no answer all of them in full.
fn sources(Reply { turn, passages }: &Reply) -> String {
    let citation = |Passage { number, file, place, .. }: &Passage| {
        let place = if place.is_empty() { String::new() } else { format!(", {place}") };
        printable(&format!("[{number}] {file}{place}")) + "\n"
    };
    let whole = |passage: &Passage| {
        let way = way(&passage.path, passages).map(|way| format!("Reached by: {way}\n"));
        let text = indented(passage.text.trim());
        format!("{}{}{INDENT}{text}\n\n", citation(passage), way.unwrap_or_default())
    };
    let cited = Vec::from_iter(passages.iter().filter(|it| it.cited).map(citation));
    match &turn.answer {
        None if passages.is_empty() => "Nothing in the vault matches the question.\n".to_owned(),
        None => passages.iter().map(whole).collect(),
        Some(_) if cited.is_empty() => "\nThe answer cites no passage.\n".to_owned(),
        Some(_) => format!("\nSources:\n{}", cited.concat()),
    }
}

fn way(path: &[Step], passages: &[Passage]) -> Option<String> {
    let name = |step: &Step| match step {
        Step::Meaning => "meaning".to_owned(),
        Step::Words => "words".to_owned(),
        Step::Title => "title".to_owned(),
        Step::Entity(name) => format!("{name:?}"),
        Step::Chunk(_) => {
            let shown = passages.iter().find(|it| it.path.last() == Some(step));
            shown.map_or_else(|| "another passage".to_owned(), |it| format!("[{}]", it.number))
        }
    };
    let (_, before) = path.split_last()?;
    Some(printable(&Vec::from_iter(before.iter().map(name)).join(" → ")))
}

fn indented(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(printable)).join(&format!("\n{INDENT}"))
}

/// Signals are caught by now, so a read would outlast Ctrl-C. It has a thread of its own.
fn next_line(session: &Session) -> Result<Option<String>, Failure> {
    let (sender, line) = mpsc::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next().transpose()));
    loop {
        session.carry_on()?;
        match line.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) => {}
            read => {
                let fault =
                    |cause| Failure::Usage(format!("cannot read a question: {cause}; send UTF-8"));
                return read.unwrap_or(Ok(None)).map_err(fault);
            }
        }
    }
}
