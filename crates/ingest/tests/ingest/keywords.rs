use veilrag_ingest::{Keywords, keywords};

#[test]
fn names_are_low_level_and_themes_high_level() {
    let found = keywords("Which blood tests did Dr. Ada Moss's clinic send to Lowmere under AC-7?");
    assert_eq!(found.low_level, ["Ada Moss", "Lowmere", "AC-7", "Blood Tests"]);
    assert_eq!(found.high_level, ["blood", "tests", "clinic", "send"]);
}

#[test]
fn a_question_needs_no_capitals() {
    assert_eq!(keywords("who prescribes warfarin").low_level, ["Warfarin"]);
    let found = keywords("张伟在哪里工作？");
    assert_eq!(found.low_level, ["张伟"]);
    assert_eq!(found.high_level, ["工作"]);
}

#[test]
fn only_a_blank_question_has_an_empty_level() {
    for question in ["what is it?", "Lowmere", "42", "???", "谁", "🐝", "who died"] {
        let found = keywords(question);
        assert!(!found.low_level.is_empty() && !found.high_level.is_empty(), "{question}");
    }
    assert_eq!(keywords(" \n"), Keywords::default());
}
