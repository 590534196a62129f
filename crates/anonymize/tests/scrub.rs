//! Identifiers as people type them, with the real tagger.

use std::sync::LazyLock;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use veilrag_anonymize::{
    Anonymizer, Directory, Doubt, Key, Kind, Part, Pseudonym, Rules, Scrubbed, StoredRules,
};
use veilrag_crypto::Secret;
use veilrag_models::{LocalTagger, ModelSource, Precision};

static TAGGER: LazyLock<LocalTagger> =
    LazyLock::new(|| LocalTagger::load(&ModelSource::Hub, Precision::Int8).unwrap());

fn key(byte: u8) -> Key {
    Key(Secret::from_bytes([byte; 32]))
}

fn with<T>(rules: &Rules, key: &Key, work: impl FnOnce(&Anonymizer<'_>) -> T) -> T {
    let rules = StoredRules::default().with(rules, key).unwrap();
    work(&Anonymizer::new(key, &rules, &*TAGGER, &Directory::default()).unwrap())
}

fn scrub(parts: &[Part<'_>]) -> Scrubbed {
    with(&Rules::default(), &key(1), |it| it.scrub(parts).unwrap())
}

fn pseudonyms(text: &str) -> Vec<Pseudonym> {
    Pseudonym::all_in(&scrub(&[Part::Prose(text)]).texts[0]).map(|(_, it)| it).collect()
}

/// `text` with each pseudonym as its kind alone.
fn kinds(text: &str) -> String {
    Pseudonym::reveal_in(text, |it| Some(format!("<{}>", it.kind)))
}

#[track_caller]
fn assert_all_become(kind: &str, frame: &str, variants: &[&str]) {
    let scrubbed = |variant| scrub(&[Part::Prose(&frame.replace("{}", variant))]).texts.remove(0);
    let expected = frame.replace("{}", &format!("<{kind}>"));
    let outcomes = variants.iter().map(|&variant| (variant, kinds(&scrubbed(variant))));
    assert_eq!(Vec::from_iter(outcomes.filter(|(_, outcome)| *outcome != expected)), []);
}

#[test]
fn numbers_go_however_they_are_grouped() {
    let phones = [
        "+44 20 7946 0958",
        "+1 (202) 555-0143",
        "(202) 555-0143",
        "202.555.0143",
        "2025550143",
        "020 7946 0958",
        "202\u{2011}555\u{2011}0143",
        "202\u{a0}555\u{a0}0143",
        "202-555-0143 x12",
        "０９０－１２３４－５６７８",
    ];
    assert_all_become("phone", "Please try {} after lunch.", &phones);
    let cards = ["4111111111111111", "4111 1111 1111 1111", "3782-822463-10005"];
    assert_all_become("card", "It was paid with {} today.", &cards);
    let ibans =
        ["DE89370400440532013000", "de89 3704 0044 0532 0130 00", "GB82-WEST-1234-5698-7654-32"];
    assert_all_become("iban", "Send it to {} by noon.", &ibans);
    assert_all_become("id", "Hers is {}.", &["078-05-1120", "QQ 12 34 56 C", "qq123456c"]);
    for label in ["MRN: ", "mrn#", "patient no. ", "record number is ", "case ", "**MRN:** "] {
        assert_all_become("id", &format!("See {label}{{}}."), &["4471", "A-4471", "22/4471"]);
    }
}

#[test]
fn dates_and_addresses_go_in_their_usual_spellings() {
    let dates = [
        "2024-03-04",
        "04/03/2024",
        "4.3.2024",
        "3/4/24",
        "4 March 2024",
        "March 4th, 2024",
        "04-MAR-24",
        "4. März 2024",
        "2024年3月4日",
        "2024-03-04T10:15:00Z",
    ];
    assert_all_become("date", "She was seen on {} and sent home.", &dates);
    let mails = ["a.moss+x@example.org", "A.MOSS@EXAMPLE.CO.UK", "moss [at] example [dot] org"];
    assert_all_become("email", "Write to {}.", &mails);
    let urls = ["https://example.org/a?b=1&copy=2", "www.example.org", "example.org/ada"];
    assert_all_become("url", "It is at {}.", &urls);
    assert_all_become("ip", "It came from {}.", &["192.0.2.7", "2001:db8::7", "00:1A:2B:3C:4D:5E"]);
    let homes =
        ["12 Mill Lane, Leeds LS1 4AB", "450 Oak St, Apt 4, Austin, TX 78701", "Lindenstraße 5"];
    assert_all_become("address", "She lives at {} with her son.", &homes);
}

#[test]
fn names_go_in_any_case_and_every_later_mention_is_the_same_person() {
    let names = ["Ada Moss", "José Álvarez-Núñez", "Siobhan O'Brien", "Ngozi K. Okafor", "Li Wei"];
    assert_all_become("person", "The nurse told {} to rest.", &names);
    let found = pseudonyms("Maria Kowalski came in. KOWALSKI's knee hurts, and maria is tired.");
    assert_eq!(found, [found[0]; 3]);
    for same in [
        "We met maria kowalski.",
        "WE MET MARIA KOWALSKI.",
        "Later on that same afternoon we met Maria\nKowalski.",
        "Name: Kowalski, Maria",
        "Kowalski, Maria",
    ] {
        assert_eq!(pseudonyms(same), [found[0]], "{same}");
    }
    assert_eq!(pseudonyms("We met Zoë Klein."), pseudonyms("We met Zoe\u{308} Klein."));
    assert_eq!(pseudonyms("It is 202-555-0143."), pseudonyms("It is (202) 555 0143."));
    let other = with(&Rules::default(), &key(2), |it| it.scrub(&[Part::Prose("Maria Kowalski")]));
    assert!(!other.unwrap().originals.contains_key(&found[0]));
}

#[test]
fn quantities_and_ordinary_words_stay() {
    for text in [
        "Take 2000 mg twice a day; the level was 3.14159265 and fell by 12%.",
        "It may cost $1,250,000, or 2500000 dollars.",
        "The patient will march on, and the bill is due.",
        "Version 1.2.3 fixes section 4.2 at 10:30.",
    ] {
        assert_eq!(scrub(&[Part::Prose(text)]).texts, [text]);
    }
}

#[test]
fn headers_titles_and_file_names_give_identifiers_away() {
    let table = "| Surname | MRN | Dose |\n| --- | --- | --- |\n| Green | 4471 | 5000 |\n";
    assert!(
        kinds(&scrub(&[Part::Prose(table)]).texts[0]).ends_with("| <person> | <id> | 5000 |\n")
    );
    let path = "letters/maria_kowalski_2024-03-04.pdf";
    let scrubbed = scrub(&[Part::Prose("Maria Kowalski is well."), Part::Path(path)]);
    assert_eq!(kinds(&scrubbed.texts[1]), "letters/<person>_<date>.pdf");
    assert_eq!(scrubbed.originals.len(), 2);
    let placed = "<!-- attachment Maria_Kowalski.pdf → page 1999 -->\n\nIt is well.";
    let scrubbed = kinds(&scrub(&[Part::Prose(placed)]).texts[0]);
    assert_eq!(scrubbed, placed.replace("Maria_Kowalski", "<person>"));
}

#[test]
fn users_rules_add_and_take_away() {
    let rules = Rules {
        hide: vec!["Blue Heron".into()],
        patterns: vec![r"bed (\d+)".into()],
        allow: vec!["SIEMENS".into()],
        keep: vec![Kind::Date],
    };
    let text = "In 2021 Ada Moss of Siemens led blue heron from bed 7.";
    let scrubbed = with(&rules, &key(1), |it| it.scrub(&[Part::Prose(text)]).unwrap());
    assert_eq!(
        kinds(&scrubbed.texts[0]),
        "In 2021 <person> of Siemens led <hidden> from bed <hidden>."
    );
    let stored = StoredRules::default().with(&rules, &key(1)).unwrap();
    let question = Directory::default().map("blue heron, bed 9, 07700 900123?", &key(1), &stored);
    assert_eq!(kinds(&question.replace('_', "\\_")), "<hidden>, bed <hidden>, <phone>?");
    for pattern in ["(", "a*"] {
        assert!(Rules { patterns: vec![pattern.into()], ..Rules::default() }.check().is_err());
    }
}

#[test]
fn a_question_gets_the_pseudonyms_of_the_documents() {
    let scrubbed = scrub(&[Part::Prose("Maria Kowalski and Will Turner have MRN 447122.")]);
    let mut directory = Directory::default();
    directory.extend(scrubbed.aliases);
    let there = |question| directory.map(question, &key(1), &StoredRules::default());
    let back = |text: &str| Pseudonym::reveal_in(text, |it| scrubbed.originals.get(&it).cloned());
    let question = there("will kowalski's doctor see Will about 447122?");
    assert_eq!(kinds(&question), "will <person>'s doctor see <person> about <id>?");
    assert_eq!(back(&question), "will Maria Kowalski's doctor see Will Turner about 447122?");
}

#[test]
fn the_sweep_doubts_what_is_left() {
    let text = "PERSON_7K2MQ9XA4T took the Quenbrook file 55123 home.";
    let suspects = with(&Rules::default(), &key(1), |it| it.sweep(Part::Prose(text)).unwrap());
    let words = Vec::from_iter(suspects.iter().map(|it| &text[it.span.clone()]));
    assert_eq!((words, suspects[1].doubt), (vec!["Quenbrook", "55123"], Doubt::Number));
}

#[test]
fn any_jumble_is_scrubbed_in_whole_characters_and_pseudonyms_stay() {
    let pieces = [
        "Dr",
        "Ada",
        "İ",
        "ß",
        "ǅ",
        "\u{301}",
        "田中",
        "さん",
        "12",
        "2024",
        "Road",
        "MRN",
        "name:",
        "@",
        "May",
        "|",
        "---",
        "\n",
        " ",
        " ",
        " ",
        ".",
        "-",
        "/",
        "(",
        "'",
        "+",
        "\\",
        "٣",
        "🙂",
        "\u{ad}",
        "PERSON_7K2MQ9XA4T",
    ];
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..300 {
        let length = random.random_range(0..24);
        let text: String = (0..length).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        let scrubbed = scrub(&[Part::Prose(&text), Part::Path(&text)]);
        let own = |text: &str| text.matches("PERSON_7K2MQ9XA4T").count();
        assert!(scrubbed.texts.iter().all(|it| own(it) == own(&text)), "{text:?}");
        let mapped = Directory::default().map(&text, &key(1), &StoredRules::default());
        assert_eq!(own(&mapped), own(&text), "{text:?}");
    }
}

#[test]
fn labels_headers_and_line_ends_are_heeded() {
    let cases = [
        (
            "|Name|MRN|DOB|zip|\n|-|-|-|-|\n|summer long|48213|030461|02139|",
            "|Name|MRN|DOB|zip|\n|-|-|-|-|\n|<person>|<id>|<date>|<address>|",
        ),
        ("Patient\tdose\nrose king\t20", "Patient\tdose\n<person>\t20"),
        (
            "patient.firstName: april\npatient.ssnLast4: 6789",
            "patient.firstName: <person>\npatient.ssnLast4: <id>",
        ),
        ("Name: april stone DOB: 3.4.61", "Name: <person> DOB: <date>"),
        ("Patient: feeling better\nUsername: mkowalski", "Patient: feeling better\nUsername: <id>"),
        ("To: summer young <s@example.org>", "To: <person> <<email>>"),
        ("Maria Kowalski\nJohn Carter\nAnna Novak", "<person>\n<person>\n<person>"),
        ("Physician: John Carter\nAllergies: None", "Physician: <person>\nAllergies: None"),
        ("SSN ***-**-6789, case 2:23-cv-01234-JLR", "SSN ***-**-<id>, case <id>"),
        ("Maria Kowalski came. The Kowalskis left.", "<person> came. The <person> left."),
        ("田中太郎さんが来た。田中は元気だ。", "<person>さんが来た。<person>は元気だ。"),
        ("患者王小明，主治医生李华开了药。", "患者<person>，主治医生<person>开了药。"),
        (
            "The Landlord takes Metformin for BP and Crohn's disease.",
            "The Landlord takes Metformin for BP and Crohn's disease.",
        ),
    ];
    let outcomes =
        cases.map(|(text, expected)| (kinds(&scrub(&[Part::Prose(text)]).texts[0]), expected));
    let wrong = Vec::from_iter(outcomes.iter().filter(|(outcome, expected)| outcome != expected));
    assert!(wrong.is_empty(), "{wrong:?}");
}
