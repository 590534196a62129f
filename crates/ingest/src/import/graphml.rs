//! LightRAG's graph file, which is the truth for descriptions, types and weights.

use std::io::{BufRead, Read};
use std::path::Path;

use quick_xml::XmlVersion;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use rustc_hash::FxHashMap;
use veilrag_graph::{Fragment, SEPARATOR, UNKNOWN_TYPE};

use super::assembly::Assembly;
use crate::error::{COPY_AGAIN, Error, Fault, Place};
use crate::limits::MAX_LINE_BYTES;
use crate::progress::Progress;
use crate::text;

/// Adds the file's nodes and edges in the order that it lists them.
pub(super) fn read(
    path: &Path,
    assembly: &mut Assembly,
    progress: &Progress<'_>,
) -> Result<(), Error> {
    let mut reader = quick_xml::Reader::from_reader(text::stream(path, progress)?.take(0));
    reader.config_mut().expand_empty_elements = true;
    let mut parser = Parser::default();
    let mut buffer = Vec::new();
    let fault = loop {
        buffer.clear();
        // The reader holds one event at a time, so this bounds its memory.
        reader.get_mut().set_limit(MAX_LINE_BYTES);
        let handled = match reader.read_event_into(&mut buffer) {
            _ if reader.get_ref().limit() == 0 => Err(Fault::new(
                format!("a field is over the limit of {} MiB", MAX_LINE_BYTES >> 20),
                "shorten it",
            )),
            Ok(Event::Eof) if parser.is_complete => return Ok(()),
            Ok(Event::Eof) if reader.buffer_position() == 0 => {
                Err(Fault::new("the file is empty", COPY_AGAIN))
            }
            Ok(Event::Eof) => Err(Fault::new("the file is cut short of </graphml>", COPY_AGAIN)),
            Ok(event) => parser.handle(event, assembly),
            Err(error) => Err(malformed(error)),
        };
        if let Err(fault) = handled {
            break fault;
        }
    };
    Err(fault.at(Place::Line(path.to_owned(), line_at(path, reader.buffer_position())?)))
}

#[derive(Default)]
struct Parser {
    /// The attribute that each key id stands for. Ids differ from file to file.
    keys: FxHashMap<String, Option<Field>>,
    element: Option<Element>,
    /// The field that text now belongs to.
    field: Option<Field>,
    is_complete: bool,
}

/// The attributes that a corpus keeps. The rest can be derived.
#[derive(Clone, Copy)]
enum Field {
    Type,
    Keywords,
    Description,
    SourceIds,
    Weight,
    CreatedAt,
}

/// A node or an edge whose closing tag is still to come.
struct Element {
    name: String,
    /// An edge's other end.
    target: Option<String>,
    fields: [Option<String>; Field::CreatedAt as usize + 1],
}

impl Parser {
    fn handle(&mut self, event: Event<'_>, assembly: &mut Assembly) -> Result<(), Fault> {
        match event {
            Event::Start(tag) => self.open(&tag)?,
            Event::Text(text) => self.append(&text.xml10_content()),
            Event::CData(text) => self.append(&text.xml10_content()),
            Event::GeneralRef(reference) => self.append_reference(&reference)?,
            Event::End(tag) => match tag.local_name().as_ref() {
                "data" => self.field = None,
                "node" | "edge" => {
                    self.element.take().map_or(Ok(()), |done| done.add_to(assembly))?;
                }
                "graphml" => self.is_complete = true,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, tag: &BytesStart<'_>) -> Result<(), Fault> {
        let element = |name, target| Some(Element { name, target, fields: Default::default() });
        match tag.local_name().as_ref() {
            "key" => {
                let field = attribute(tag, "attr.name").ok().and_then(|name| Field::named(&name));
                self.keys.insert(attribute(tag, "id")?, field);
            }
            "node" | "edge" if self.element.is_some() => {
                return Err(malformed("a node or an edge lies inside another"));
            }
            "node" => self.element = element(attribute(tag, "id")?, None),
            "edge" => {
                self.element = element(attribute(tag, "source")?, Some(attribute(tag, "target")?));
            }
            "data" => {
                let key = attribute(tag, "key")?;
                let undeclared = || malformed(format_args!("no <key> declares {key:?}"));
                self.field = *self.keys.get(&key).ok_or_else(undeclared)?;
                if let (Some(element), Some(field)) = (&mut self.element, self.field) {
                    element.fields[field as usize] = Some(String::new());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn append(&mut self, text: &str) {
        if let (Some(element), Some(field)) = (&mut self.element, self.field) {
            element.fields[field as usize].get_or_insert_default().push_str(text);
        }
    }

    fn append_reference(&mut self, reference: &BytesRef<'_>) -> Result<(), Fault> {
        if let Some(character) = reference.resolve_char_ref().map_err(malformed)? {
            self.append(character.encode_utf8(&mut [0; 4]));
        } else {
            let undefined = || malformed("an & begins no XML entity");
            self.append(resolve_predefined_entity(reference).ok_or_else(undefined)?);
        }
        Ok(())
    }
}

impl Field {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "entity_type" => Self::Type,
            "keywords" => Self::Keywords,
            "description" => Self::Description,
            "source_id" => Self::SourceIds,
            "weight" => Self::Weight,
            "created_at" => Self::CreatedAt,
            _ => return None,
        })
    }
}

impl Element {
    /// Absent fields take the values that LightRAG assumes for them.
    fn add_to(mut self, assembly: &mut Assembly) -> Result<(), Fault> {
        let mut take = |field: Field| self.fields[field as usize].take();
        let number = |text: String| text.trim().parse().unwrap_or(f64::NAN);
        let label = match self.target {
            None => take(Field::Type).unwrap_or_else(|| UNKNOWN_TYPE.to_owned()),
            Some(_) => take(Field::Keywords).unwrap_or_default(),
        };
        let mut description = take(Field::Description).unwrap_or_default();
        description.shrink_to_fit();
        let source_ids = take(Field::SourceIds).unwrap_or_default();
        let seconds = take(Field::CreatedAt).map(number).filter(|seconds| seconds.is_finite());
        let fragment = Fragment {
            created_at: seconds.map(|seconds| seconds as i64),
            ..assembly.fragment(label, description, source_ids.split(SEPARATOR))?
        };
        match &self.target {
            None => assembly.add_entity(&self.name, fragment),
            Some(target) => {
                let weight = take(Field::Weight).map_or(1.0, number);
                assembly.add_relation([&self.name, target], Fragment { weight, ..fragment })
            }
        }?;
        Ok(())
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<String, Fault> {
    let absent = || malformed(format_args!("a <{}> has no {name}", tag.local_name().as_ref()));
    let attribute = tag.try_get_attribute(name).map_err(malformed)?.ok_or_else(absent)?;
    Ok(attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?.into_owned())
}

fn malformed(detail: impl std::fmt::Display) -> Fault {
    Fault::new(format!("the GraphML is cut short or damaged ({detail})"), COPY_AGAIN)
}

/// Lines are counted only once there is an error to place.
fn line_at(path: &Path, offset: u64) -> Result<u64, Error> {
    let progress = Progress::silent();
    let mut before = text::stream(path, &progress)?.take(offset);
    let mut lines = 0;
    while before.skip_until(b'\n').map_err(Error::io(path))? > 0 {
        lines += 1;
    }
    Ok(lines.max(1))
}
