//! The least that each binary format needs.

use std::io::{Cursor, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use pdf_extract::{
    Document, EncryptionState, EncryptionVersion, Object, Permissions, Stream, dictionary,
};

pub type Parts = Vec<(&'static str, String)>;

pub fn zip(parts: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each link's id is `r` and its index.
fn links(links: &[(&str, &str)]) -> String {
    let base = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |(id, (kind, target)): (usize, &(&str, &str))| {
        format!(r#"<Relationship Id="r{id}" Type="{base}/{kind}" Target="{target}"/>"#)
    };
    format!(
        "<Relationships>{}</Relationships>",
        String::from_iter(links.iter().enumerate().map(link))
    )
}

fn paragraph(properties: &str, text: &str) -> String {
    format!("<p><pPr>{properties}</pPr><r><t>{text}</t></r></p>")
}

pub fn word() -> Parts {
    let in_style = |style, text| paragraph(&format!(r#"<pStyle val="{style}"/>"#), text);
    let item = |level, text| {
        paragraph(&format!(r#"<numPr><ilvl val="{level}"/><numId val="4"/></numPr>"#), text)
    };
    let cell =
        |properties, text| format!("<tc><tcPr>{properties}</tcPr>{}</tc>", paragraph("", text));
    let body = [
        in_style("Titel", "Lease"),
        in_style("Own", "Terms"),
        item(0, "Rent"),
        item(1, "is due"),
        item(1, "monthly"),
        item(0, "Repairs"),
        item(1, "by Ada"),
        r#"<sdt><p><del><r><t>Old </t></r></del><ins><r><t>Ne</t></r></ins><r><t>w</t>
           <instrText>PAGE</instrText><footnoteReference id="2"/></r></p></sdt>"#
            .to_owned(),
        format!("<tbl><tr>{}{}</tr>", cell(r#"<gridSpan val="2"/>"#, "Who"), cell("", "Due")),
        format!(
            "<tr>{}{}{}</tr>",
            cell(r#"<vMerge val="restart"/>"#, "Ada"),
            cell("", "a"),
            cell("", "5")
        ),
        format!("<tr>{}{}{}</tr></tbl>", cell("<vMerge/>", ""), cell("", "b"), cell("", "6")),
    ];
    let styles = r#"<styles><style styleId="Titel"><name val="Title"/></style>
        <style styleId="berschrift2"><name val="heading 2"/></style>
        <style styleId="Own"><basedOn val="berschrift2"/></style></styles>"#;
    let numbering = r#"<numbering><abstractNum abstractNumId="0">
        <lvl ilvl="0"><start val="1"/><numFmt val="upperRoman"/><lvlText val="%1."/></lvl>
        <lvl ilvl="1"><start val="1"/><numFmt val="lowerLetter"/><lvlText val="%1(%2)"/></lvl>
        </abstractNum><num numId="4"><abstractNumId val="0"/></num></numbering>"#;
    let own = [
        ("styles", "s.xml"),
        ("numbering", "n.xml"),
        ("footnotes", "f.xml"),
        ("header", "../h.xml"),
    ];
    vec![
        ("_rels/.rels", links(&[("officeDocument", "/word/main.xml")])),
        ("word/_rels/main.xml.rels", links(&own)),
        ("word/main.xml", format!("<document><body>{}</body></document>", body.concat())),
        ("word/s.xml", styles.to_owned()),
        ("word/n.xml", numbering.to_owned()),
        (
            "word/f.xml",
            format!(r#"<notes><note id="2">{}</note></notes>"#, paragraph("", "Signed.")),
        ),
        ("h.xml", format!("<hdr>{}</hdr>", paragraph("", "Moss &amp; Co"))),
    ]
}

pub fn slides() -> Parts {
    let shape = |role, text| {
        format!(
            r#"<sp><nvSpPr><nvPr><ph type="{role}"/></nvPr></nvSpPr>{}</sp>"#,
            paragraph("", text)
        )
    };
    let row = |a, b| format!("<tr><tc>{}</tc><tc>{}</tc></tr>", paragraph("", a), paragraph("", b));
    let order = r#"<presentation xmlns:r="r"><sldIdLst><sldId id="9" r:id="r1"/><sldId id="8" r:id="r0"/></sldIdLst></presentation>"#;
    vec![
        ("_rels/.rels", links(&[("officeDocument", "p.xml")])),
        ("_rels/p.xml.rels", links(&[("slide", "1.xml"), ("slide", "2.xml")])),
        ("_rels/2.xml.rels", links(&[("notesSlide", "n.xml")])),
        ("p.xml", order.to_owned()),
        ("1.xml", format!("<sld><tbl>{}{}</tbl></sld>", row("Who", "Due"), row("Ada", "5"))),
        ("2.xml", format!("<sld>{}{}</sld>", shape("body", "Rye sells"), shape("title", "Plan"))),
        ("n.xml", format!("<notes>{}{}</notes>", shape("body", "Smile."), shape("sldNum", "1"))),
    ]
}

pub fn workbook() -> Parts {
    let text = |at, text| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let number = |at, style, value| format!(r#"<c r="{at}" s="{style}"><v>{value}</v></c>"#);
    let rows = [
        text("B1", "Visits"),
        text("B3", "Day") + &text("C3", "Dose"),
        number("B4", 1, "45352") + &number("C4", 0, "0.30000000000000004"),
        number("B6", 1, "45352.5") + &number("C6", 0, "12345678901"),
        text("XFD1048576", "stray"),
    ];
    let book = r#"<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">
        <sheets><sheet name="Q1 --> 2" sheetId="1" r:id="r0"/></sheets></workbook>"#;
    let styles =
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#;
    let sheet = format!(
        "<worksheet><sheetData><row>{}</row></sheetData></worksheet>",
        rows.join("</row><row>")
    );
    vec![
        ("_rels/.rels", links(&[("officeDocument", "xl/workbook.xml")])),
        ("xl/_rels/workbook.xml.rels", links(&[("worksheet", "worksheets/1.xml")])),
        ("xl/workbook.xml", book.to_owned()),
        ("xl/styles.xml", styles.to_owned()),
        ("xl/worksheets/1.xml", sheet),
    ]
}

/// Each page is the operators of one text object, in Helvetica of size 10. They may name the
/// Japanese font `J` and the picture `P`.
pub fn pdf(pages: &[&str], password: Option<&str>) -> Vec<u8> {
    let mut pdf = Document::with_version("1.5");
    let tree = pdf.new_object_id();
    let font = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" };
    let glyphs = dictionary! { "Subtype" => "CIDFontType0", "FontDescriptor" => dictionary! {} };
    let japanese = pdf.add_object(dictionary! {
        "Type" => "Font", "Subtype" => "Type0", "BaseFont" => "HeiseiMin-W3",
        "Encoding" => "UniJIS-UCS2-H", "DescendantFonts" => vec![glyphs.into()],
    });
    let picture = Stream::new(dictionary! { "Subtype" => "Image" }, b"(pixels) Tj".to_vec());
    let resources = dictionary! {
        "Font" => dictionary! { "F" => font, "J" => japanese },
        "XObject" => dictionary! { "P" => pdf.add_object(picture) },
    };
    let mut page = |text: &&str| -> Object {
        let content =
            Stream::new(dictionary! {}, format!("BT /F 10 Tf 50 700 Td {text} ET").into());
        let content = pdf.add_object(content);
        pdf.add_object(dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content })
            .into()
    };
    let kids: Vec<_> = pages.iter().map(&mut page).collect();
    let size = [0, 0, 595, 842].map(Object::from).to_vec();
    let count = u32::try_from(kids.len()).unwrap();
    let root = dictionary! {
        "Type" => "Pages", "Kids" => kids, "Count" => count, "MediaBox" => size, "Resources" => resources,
    };
    pdf.objects.insert(tree, root.into());
    let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    pdf.trailer.set("Root", catalog);
    pdf.trailer.set("ID", vec![Object::string_literal("id"); 2]);
    if let Some(user_password) = password {
        let version = EncryptionVersion::V2 {
            document: &pdf,
            owner_password: "owner",
            user_password,
            key_length: 128,
            permissions: Permissions::empty(),
        };
        let state = EncryptionState::try_from(version).unwrap();
        pdf.encrypt(&state).unwrap();
    }
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

/// Each attachment is a name, a media type and its bytes.
pub fn mail(attachments: &[(&str, &str, &[u8])]) -> String {
    let attached = attachments.iter().map(|(name, kind, bytes)| {
        format!(
            "--b\r\nContent-Type: {kind}\r\nContent-Disposition: attachment; filename=\"{name}\"\r\n\
             Content-Transfer-Encoding: base64\r\n\r\n{}\r\n",
            BASE64_STANDARD.encode(bytes)
        )
    });
    let start = "From: Ada Moss <ada@example.org>\r\nSubject: =?iso-8859-1?q?Caf=E9?=\r\n\
         Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nSee these.\r\n";
    format!("{start}{}--b--\r\n", String::from_iter(attached))
}
