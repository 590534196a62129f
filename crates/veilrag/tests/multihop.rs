//! Hops, exact terms and reranking.

mod support;

use support::{World, document, erase, small};
use veilrag::{
    Index, Limits, Metadata, Mode, Query, Retrieved, Settings, SourceDocument, Step, Vault,
};

const QUESTION: &str = "Where did the skipper of the Gannet grow up?";

/// Many notices are nearer the question than the second hop is.
fn harbour(index: Index) -> Vault {
    let titled = |id: &str, title: &str, text: &str| SourceDocument {
        title: Some(title.into()),
        ..document(id, text)
    };
    let mut documents = vec![
        titled("boat", "Gannet", "The Gannet is a lifeboat. Its skipper is Ada Brill."),
        titled("ada", "Ada Brill", "Ada Brill spent her childhood on Skerra."),
        titled(
            "log",
            "Log",
            &Vec::from_iter((0..30).map(|day| format!("The Gannet left at dawn on day {day}.")))
                .join(" "),
        ),
        document(
            "fault",
            "Pumps, valves, hoses, cleats, winches and so on. ERR-4471 and zorbafenib",
        ),
    ];
    documents.extend((0..16).map(|it| {
        document(
            &format!("notice{it}"),
            &format!(
                "where did the skipper grow up, what is known about it {}",
                [
                    "",
                    "best of all",
                    "best of all, best by far",
                    "best of all, best by far, best ever seen"
                ][it % 4]
            ),
        )
    }));
    let mut vault = World::default().create(Settings { index, ..small() });
    vault.ingest(&documents, &Metadata::default()).unwrap();
    vault
}

fn ask(vault: &mut Vault, query: Query, chunk_top_k: u32) -> Retrieved {
    vault
        .query(&Query { limits: Some(Limits { chunk_top_k, ..Limits::default() }), ..query })
        .unwrap()
        .found
}

fn asking(mode: Mode, text: &str) -> Query {
    Query { mode, ..Query::new(text) }
}

fn documents(found: &Retrieved) -> Vec<&str> {
    found.chunks.iter().map(|chunk| &*chunk.document).collect()
}

#[test]
fn the_second_hop_is_found_and_says_how() {
    for index in [Index::Scan, Index::Compass] {
        let mut vault = harbour(index);
        assert!(!documents(&ask(&mut vault, asking(Mode::Naive, QUESTION), 16)).contains(&"ada"));
        let found = ask(&mut vault, asking(Mode::Multihop, QUESTION), 16);
        let (entity, chunk) =
            (|it: &str| Step::Entity(it.into()), |it: &str| Step::Chunk(format!("{it}-chunk-000")));
        let second = found.chunks.iter().find(|it| it.document == "ada");
        let second = second.unwrap_or_else(|| panic!("{:?}", found.chunks));
        assert_eq!(
            second.trail,
            [entity("Gannet"), chunk("boat"), entity("Ada Brill"), chunk("ada")]
        );

        erase(&mut vault, &["boat"]).unwrap();
        assert!(
            !documents(&ask(&mut vault, asking(Mode::Multihop, QUESTION), 16)).contains(&"ada")
        );
        assert!(ask(&mut vault, asking(Mode::Multihop, "xylophone"), 20).is_empty());
    }
}

#[test]
fn a_second_chunk_of_a_document_follows_every_first_one() {
    let found = ask(&mut harbour(Index::Scan), asking(Mode::Multihop, "Gannet dawn"), 20);
    let documents = documents(&found);
    let first_repeat =
        (0..documents.len()).find(|&at| documents[..at].contains(&documents[at])).unwrap();
    assert!(
        first_repeat > 1 && documents[first_repeat..].iter().all(|&it| it == "log"),
        "{documents:?}"
    );
}

#[test]
fn an_exact_term_is_found_in_any_spelling_where_its_vector_fails() {
    for index in [Index::Scan, Index::Compass] {
        let mut vault = harbour(index);
        for term in ["err4471", "ERR 4471", "Zorbafenib"] {
            let text = format!("What is known about {term}?");
            assert!(!documents(&ask(&mut vault, asking(Mode::Naive, &text), 3)).contains(&"fault"));
            for mode in [Mode::Mix, Mode::Multihop] {
                for rerank in [false, true] {
                    let found = ask(&mut vault, Query { rerank, ..asking(mode, &text) }, 3);
                    assert!(documents(&found).contains(&"fault"), "{term} in {mode}, {rerank}");
                }
            }
        }
    }
}

#[test]
fn documents_that_barely_match_do_not_push_out_the_one_that_does() {
    let question = "Log of the dawn, and the day the Gannet left";
    let found = ask(&mut harbour(Index::Scan), asking(Mode::Multihop, question), 5);
    assert!(documents(&found).iter().filter(|&&it| it == "log").count() >= 3, "{found:?}");
}

#[test]
fn the_reranker_chooses_from_the_whole_pool_within_the_budget() {
    let mut vault = harbour(Index::Scan);
    let plain = asking(Mode::Naive, "what is known about it");
    let reranked = Query { rerank: true, ..plain.clone() };
    let praise = |found: Retrieved| {
        Vec::from_iter(found.chunks.iter().map(|it| it.content.matches("best").count()))
    };
    assert_eq!(praise(ask(&mut vault, plain, 2)), [0, 0]);
    assert_eq!(praise(ask(&mut vault, reranked.clone(), 2)), [3, 3]);
    let mut within = |limits| {
        praise(vault.query(&Query { limits: Some(limits), ..reranked.clone() }).unwrap().found)
    };
    assert_eq!(within(Limits { max_total_tokens: 800, ..Limits::default() }), [3]);
    assert_eq!(within(Limits { chunk_top_k: 1, rerank_pool: 2, ..Limits::default() }), [0]);
}
