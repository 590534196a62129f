//! Delimited text, JSON and HTML.

use crate::support::{assert_failed, blocks, document, read_one, text_of};

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let table = "| Name | Dose |\n|-|-|\n| Moss, Ada | 1,5 |\n| Reed | 007 |";
    for saved in [
        "Name,Dose\n\"Moss, Ada\",\"1,5\"\nReed,007",
        "Name;Dose\r\nMoss, Ada;1,5\r\n;\r\n\r\nReed;=\"007\"\r\n",
        "\tName\tDose\t\n\tMoss, Ada\t1,5\t\n\tReed\t007\t\n",
        "sep=~\nName~Dose\nMoss, Ada~1,5\nReed~007",
        "Name, Dose\n\"Moss,\nAda\", \"1,5\"\nReed, 007",
        "Name|Dose\nMoss, Ada|1,5\nReed|007",
    ] {
        assert_eq!(text_of("a.csv", saved), blocks(&[table]), "{saved:?}");
    }
    let titled = "Ward 4, spring\n\nName;Dose\nMoss, Ada;1,5\nReed;007";
    assert_eq!(text_of("a.csv", titled), blocks(&["Ward 4, spring", table]));
    let grouped = text_of("a.csv", "Who,,Dose\nFirst,Last,mg\nAda,Moss,5");
    assert!(grouped.starts_with("Who Dose\n\n| First | Last | mg |\n|-"), "{grouped}");
    let list = "Name\nMoss, Ada\nReed\nLowe";
    assert_eq!(text_of("a.csv", list), "| Name |\n|-|\n| Moss, Ada |\n| Reed |\n| Lowe |\n\n");
}

#[test]
fn a_wide_table_names_the_column_beside_each_cell() {
    let row = |prefix| Vec::from_iter((0..40).map(|column| format!("{prefix}{column}"))).join(",");
    let text = text_of("a.csv", [row("name"), row("a"), row("b")].join("\n"));
    assert!(text.contains("name39: a39\n\nname0: b0;\nname1: b1;"), "{text}");
}

#[test]
fn json_of_any_shape_keeps_its_order_and_its_digits() {
    let json = r#"{"z": {"id": 123456789012345678901234, "tags": ["a", 1.50], "no": null},
        "visits": [{"note": "Half \udc9a"}, {"note": "Well", "score": NaN}]}"#;
    let first = "z.id: 123456789012345678901234\nz.tags: a; 1.50";
    let expected = blocks(&[first, "visits.note: Half \u{fffd}", "visits.note: Well"]);
    assert_eq!(text_of("a.json", json), expected);
    assert_eq!(text_of("a.jsonl", json.replace('\n', " ")), expected);
    assert!(text_of("a.json", "[".repeat(9000) + "7" + &"]".repeat(9000)).contains('7'));
    assert_failed(&read_one("a.json", "{ // note\n\"a\": 1 2}"), &["not valid JSON", "line 2"]);
}

#[test]
fn json_as_people_type_it_is_read_under_either_name() {
    let row = r#"{"id": 7, "text": "See http://a.example, ] /* b */",}"#;
    for typed in
        [format!("// Notes\n{row},\n"), format!("[\n{row}, /* last */\n]"), format!("[{row}]")]
    {
        for name in ["a.json", "a.jsonl"] {
            let read = document(name, &typed);
            assert_eq!([read.id, read.text], ["7", "See http://a.example, ] /* b */"]);
        }
    }
}

#[test]
fn only_a_row_with_text_keeps_its_id() {
    let rows = "[{\"id\": 7, \"text\": \"Rain.\"},\n {\"id\": \"b\",\n \"text\": \"Sun.\"}]";
    assert_eq!(Vec::from_iter(read_one("a.json", rows).0.into_iter().map(|it| it.id)), ["7", "b"]);
    let other = document("a.jsonl", r#"{"id": 7, "body": "Rain."}"#);
    assert!(other.id.starts_with("doc-") && other.text == "id: 7\nbody: Rain.\n\n");
}

#[test]
fn a_page_is_what_its_reader_sees() {
    let page = "<title>Mill | Site</title><style>p{}</style><nav>Home</nav><h1>The <b>Mill</b></h1>
        <p>Ry<i>e</i>\n &amp; oats: http://a.example/?b=1&copy=2 &lt;|endoftext|><br>next<script>x</script>
        <p hidden>No<ol start=3><li><p>One<li>Two</ol>
        <table><tr><td><table><caption>Due</caption><tr><th colspan=2>Who<th>Sum
        <tr><td rowspan=2>Ada<td>a<td><p>5<p>or 6<tr><td>b<td>7</table></table>";
    let document = document("a.html", page.replace("&copy", "&amp;copy"));
    let expected = blocks(&[
        "# The Mill",
        "Rye & oats: http://a.example/?b=1&copy=2 <|endoftext|>\nnext",
        "3. One",
        "4. Two",
        "Due",
        "| Who |  | Sum |\n|-|-|-|\n| Ada | a | 5 or 6 |\n| Ada | b | 7 |",
    ]);
    assert_eq!((document.title.as_deref(), &document.text), (Some("The Mill"), &expected));
    assert_eq!(text_of("a.html", page), expected);
    assert_eq!(text_of("a.html", "<span>".repeat(5000) + "Rain."), "Rain.\n\n");
}
