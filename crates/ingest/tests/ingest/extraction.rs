use veilrag_graph::{Corpus, Fragment, Origin};
use veilrag_ingest::{Format, SourceDocument, extract};

use crate::support::{assert_refused, check_invariants, names, pairs, window};

const HANDBOOK: &str = "\
# Orrin Mill

Orrin Mill is a bakery in Lowmere, founded by Dr. Ada K. Moss.

## Ovens

### Stone oven

The **Vesta Range** was built by [Tallis Forge](https://example.org/Hidden_Target).

```
Hidden Code
```

## Hana Reed

She bakes the rye and orders part TF-90.

| Supplier | Town |
| --- | --- |
| Birch Farm | East Lowmere |
";

pub fn document(id: &str, title: Option<&str>, text: &str, format: Format) -> SourceDocument {
    let (id, path, title) = (id.to_owned(), format!("{id}.txt"), title.map(str::to_owned));
    SourceDocument { id, path, file: None, title, text: text.to_owned(), format, is_partial: false }
}

/// Also checks what holds of every extraction.
pub fn extracted(documents: &[SourceDocument], tokens: usize) -> Corpus {
    let window = window(tokens);
    let corpus = extract(documents, window, None, &|_, _| {}).unwrap();
    check_invariants(&corpus);
    for chunk in &corpus.chunks {
        assert!((window.count)(&format!("{}\n{}", chunk.headings, chunk.text)) <= tokens);
    }
    let check = |fragment: &Fragment| {
        assert_eq!((fragment.origin, fragment.sources.len()), (Origin::Extracted, 1));
        assert!((1..=320).contains(&fragment.description.len()) && !fragment.label.is_empty());
    };
    corpus.entities.iter().flat_map(|entity| &entity.fragments).for_each(check);
    for relation in &corpus.relations {
        for fragment in &relation.fragments {
            check(fragment);
            for end in relation.ends {
                let own = &corpus.entities[end as usize].fragments;
                assert!(own.binary_search_by_key(&&fragment.sources, |own| &own.sources).is_ok());
            }
        }
    }
    corpus
}

fn plain(title: Option<&str>, text: &str) -> Corpus {
    extracted(&[document("d", title, text, Format::Plain)], 200)
}

fn markdown(text: &str) -> Corpus {
    extracted(&[document("d", None, text, Format::Markdown)], 200)
}

#[track_caller]
fn assert_related(corpus: &Corpus, expected: &[[&str; 2]]) {
    let pairs = pairs(corpus);
    for pair in expected {
        assert!(pairs.contains(pair), "{pair:?} is not in {pairs:?}");
    }
}

#[test]
fn chunks_follow_headings_and_carry_their_path() {
    let corpus = markdown(HANDBOOK);
    let chunks: Vec<_> = corpus.chunks.iter().map(|chunk| (&*chunk.id, &*chunk.headings)).collect();
    let expected = [
        ("d-chunk-000", "Orrin Mill"),
        ("d-chunk-001", "Orrin Mill → Ovens → Stone oven"),
        ("d-chunk-002", "Orrin Mill → Hana Reed"),
    ];
    assert_eq!(chunks, expected);
    assert!(corpus.chunks.iter().all(|chunk| HANDBOOK.contains(&chunk.text)));
    assert_eq!(markdown(&HANDBOOK.replace('\n', "\r\n")), corpus);
}

#[test]
fn markup_is_not_read_as_names_but_tables_and_headings_are() {
    let corpus = markdown(HANDBOOK);
    assert!(!names(&corpus).iter().any(|name| name.contains("Hidden")));
    assert_related(
        &corpus,
        &[
            ["Ada K Moss", "Orrin Mill"],
            ["Tallis Forge", "Vesta Range"],
            ["Hana Reed", "TF-90"],
            ["Birch Farm", "East Lowmere"],
        ],
    );
}

#[test]
fn a_title_is_found_where_people_put_it() {
    let headings = |corpus: Corpus| corpus.chunks.last().unwrap().headings.clone();
    assert_eq!(
        headings(markdown("---\ntitle: \"Orrin Mill\"\n---\n# Ovens\nHot.")),
        "Orrin Mill → Ovens"
    );
    assert_eq!(headings(markdown("# Ovens\nHot.\n# Mixers\nLoud.")), "Mixers");
    assert_eq!(headings(plain(None, "Orrin Mill\n\nIt bakes.")), "Orrin Mill");
    assert_eq!(headings(plain(None, "It rained.\n\nWe baked.")), "");
    assert_eq!(markdown("# Only a heading").chunks[0].text, "# Only a heading");
}

#[test]
fn wrapped_text_is_cut_between_sentences() {
    let sentence = "The barge that brings the flour down from the hills is steered by\nDr. Moss and by her two tall nephews. ";
    let corpus = extracted(&[document("d", None, &sentence.repeat(12), Format::Plain)], 60);
    assert!(corpus.chunks.len() > 3);
    assert!(corpus.chunks.iter().all(|chunk| chunk.text.ends_with("nephews.")));
}

#[test]
fn no_text_is_lost_and_every_chunk_fits_whatever_its_shape() {
    let title = "An Endless Title ".repeat(300);
    for unit in ["x", "word ", "Name ", "Ab, ", "雨", "e\u{301}", "A.", ".", "a\n", "<|endoftext|>"]
    {
        let text = unit.repeat(6000);
        let corpus = extracted(&[document("d", Some(&title), &text, Format::Plain)], 32);
        let kept: String =
            corpus.chunks.iter().flat_map(|chunk| chunk.text.split_whitespace()).collect();
        assert_eq!(kept, text.split_whitespace().collect::<String>(), "{unit:?}");
    }
}

#[test]
fn a_titles_first_sentence_defines_it_and_later_ones_find_their_way_to_it() {
    let text = "Ada Kirsten Moss (1901–1980) was a miller in Lowmere. She married Tom Reed. \
                Moss later founded the Lowmere Grain Society.";
    let corpus = plain(Some("Ada Moss (miller)"), text);
    assert_eq!(names(&corpus), ["Ada Moss", "Lowmere", "Tom Reed", "Lowmere Grain Society"]);
    let [title, other] = [0, 2].map(|row| &corpus.entities[row].fragments[0]);
    assert!(title.description.starts_with("Ada Kirsten Moss (1901–1980) was a miller in Lowmere."));
    assert!(title.salience > other.salience);
    assert_eq!(corpus.entities[3].fragments[0].label, "organization");

    let married = pairs(&corpus).iter().position(|&pair| pair == ["Ada Moss", "Tom Reed"]).unwrap();
    let married = &corpus.relations[married].fragments[0];
    assert_eq!([&married.label, &married.description], ["married", "She married Tom Reed."]);
}

#[test]
fn spellings_of_one_name_meet_across_documents() {
    let texts = [
        "We met Dr. Zoë Hart on Monday.",
        "It was Zoe\u{308} Hart’s idea.",
        "it was signed by ZOË HART in May.",
        "we asked about zoë hart.",
    ];
    let documents = texts.map(|text| document(text, None, text, Format::Plain));
    let corpus = extracted(&documents, 200);
    let zoe = corpus.entities.iter().find(|entity| entity.name == "Zoë Hart").unwrap();
    assert_eq!(zoe.fragments.len(), 4);
}

#[test]
fn a_document_gives_the_same_alone_as_in_company() {
    let ours = document("ours", None, "Moss bakes rye for Orrin Mill in Lowmere.", Format::Plain);
    let other = document("other", None, HANDBOOK, Format::Markdown);
    let alone = extracted(std::slice::from_ref(&ours), 200);
    let mut together = extracted(&[ours, other], 200);
    together.documents.truncate(1);
    together.chunks.truncate(1);
    let keep_ours = |fragments: &mut Vec<Fragment>| {
        fragments.retain(|fragment| fragment.sources == [0]);
        !fragments.is_empty()
    };
    together.entities.retain_mut(|entity| keep_ours(&mut entity.fragments));
    together.relations.retain_mut(|relation| keep_ours(&mut relation.fragments));
    assert_eq!(together, alone);
}

#[test]
fn text_with_no_capitals_still_gives_a_graph() {
    let lower =
        plain(None, "the chest pain came from acid reflux. the gateway logged err_conn_42.");
    assert_related(&lower, &[["Acid Reflux", "Chest Pain"]]);
    assert!(names(&lower).contains(&"err_conn_42"));
    assert_related(&plain(None, "张伟医生在青山医院工作。"), &[["张伟", "青山医院"]]);
    assert_related(
        &plain(None, "山田太郎さんは東京大学で働いています。"),
        &[["山田太郎", "東京大学"]],
    );
    assert_related(&plain(None, "김민수는 서울대학교에서 연구한다."), &[["김민수", "서울대학교"]]);
}

#[test]
fn a_list_of_names_does_not_relate_every_pair() {
    let guests: Vec<_> = ('A'..='Z').map(|letter| format!("{letter}ko {letter}ima")).collect();
    let corpus = plain(None, &format!("Hana Reed invited {}.", guests.join(", ")));
    assert!((1..corpus.entities.len()).contains(&corpus.relations.len()));
}

#[test]
fn blank_documents_clashing_ids_and_tiny_windows_are_refused() {
    let [rain, blank] = ["Rain.", " \n"].map(|text| document("d", None, text, Format::Plain));
    let run =
        |documents: &[SourceDocument], tokens| extract(documents, window(tokens), None, &|_, _| {});
    assert_refused(run(&[blank], 200), &["d.txt: the document is blank"]);
    assert_refused(run(&[rain.clone(), rain.clone()], 200), &["both have the document id \"d\""]);
    assert_refused(run(&[rain], 4), &["a window of 4 tokens is too small"]);
}

#[test]
fn a_chinese_name_is_cut_from_the_words_around_it() {
    let corpus = plain(None, "医生李华开了药。王小明建议休息。李华住在上海。");
    let people = corpus.entities.iter().filter(|it| it.fragments[0].label == "person");
    assert_eq!(
        Vec::from_iter(people.map(|it| &*it.name)),
        ["李华", "王小明"],
        "{:?}",
        names(&corpus)
    );
}
