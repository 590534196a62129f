//! The real cross-encoder.

use veilrag_models::{LocalReranker, ModelSource, Precision, Reranker};

#[test]
fn the_passage_that_answers_wins_wherever_its_answer_lies() {
    let reranker = LocalReranker::load(&ModelSource::Hub, Precision::Int8).unwrap();
    let answer = "The backup generator is tested by the caretaker every Monday.";
    let filler = "Visitors may park behind the library for two hours. ".repeat(100);
    let passages = [answer, &format!("{filler}{answer}"), "A generator burns diesel.", &filler, ""];
    let scores = reranker.score("Who tests the backup generator?", &passages).unwrap();
    let least = scores[0].min(scores[1]);
    assert!(scores[0] > 5.0 && scores[2..].iter().all(|&it| it < least - 1.0), "{scores:?}");
    assert!(reranker.score(&"why ".repeat(9000), &["語"]).unwrap()[0].is_finite());
}
