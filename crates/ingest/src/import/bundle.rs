//! A bundle: three JSON Lines tables, each with a matrix of one vector for each row.

use std::path::Path;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use veilrag_graph::{Fragment, Vector};

use super::assembly::{Assembly, Item, Passage};
use super::json;
use crate::error::{Error, Fault};
use crate::jsonl::{self, Line, Name, Strings};
use crate::npy::{self, Matrix};
use crate::progress::Progress;
use crate::text;

/// Each table and its matrix.
pub(super) static FILES: [[&str; 2]; 3] = [
    ["chunks.jsonl", "chunks.npy"],
    ["entities.jsonl", "entities.npy"],
    ["relations.jsonl", "relations.npy"],
];

/// Returns the rows and the dimension of their vectors.
pub(super) fn read(
    directory: &Path,
    progress: &Progress<'_>,
) -> Result<(Assembly, Option<usize>), Error> {
    let matrices = FILES.iter().map(|[_, matrix]| Matrix::open(&directory.join(matrix)));
    let matrices = matrices.collect::<Result<Vec<_>, _>>()?;
    let dimension = npy::common_dimension(matrices.iter().filter_map(Matrix::dimension))?;

    // Each table refers to those before it, so one thread reads them in turn.
    let (tables, vectors) = rayon::join(
        || read_tables(directory, &matrices, progress),
        || {
            let read = |matrix: &Matrix| matrix.map_rows(progress, |_, values| Vector::new(values));
            matrices.par_iter().map(read).collect::<Vec<_>>()
        },
    );
    let (mut assembly, items) = tables?;
    for (items, vectors) in items.into_iter().zip(vectors) {
        for (item, vector) in items.into_iter().zip(vectors?) {
            assembly.attach(Some(item), vector);
        }
    }
    Ok((assembly, dimension))
}

pub(super) fn read_rows(tables: [&[&str]; 3]) -> Result<(Assembly, Option<usize>), String> {
    #[derive(Deserialize)]
    struct Embedded {
        vector: Option<Vec<f32>>,
    }
    let (mut assembly, mut dimension) = (Assembly::default(), None);
    let adders = [add_chunk, add_entity, add_relation];
    for ((rows, name), add) in
        tables.into_iter().zip(["chunks", "entities", "relations"]).zip(adders)
    {
        for (index, row) in rows.iter().enumerate() {
            let mut read = || {
                let Some(line) = Line::new(1, row.as_bytes())? else { return Ok(()) };
                let (item, Embedded { vector }) = (add(&mut assembly, &line)?, line.parse()?);
                let length = vector.as_ref().map(Vec::len);
                if *dimension.get_or_insert(length) != length {
                    let mend = "give every row a vector of one length, or give none any";
                    return Err(Fault::new("its vector is unlike the first row's", mend));
                }
                let vector = vector.map(|values| Vector::new(&values)).transpose();
                let vector = vector
                    .map_err(|it| Fault::new(format!("its vector {it}"), "embed it again"))?;
                vector.into_iter().for_each(|vector| assembly.attach(Some(item), vector));
                Ok(())
            };
            read().map_err(|fault: Fault| format!("{name}[{index}]: {fault}"))?;
        }
    }
    Ok((assembly, dimension.flatten()))
}

/// Also returns where each row of each table went.
fn read_tables(
    directory: &Path,
    matrices: &[Matrix],
    progress: &Progress<'_>,
) -> Result<(Assembly, Vec<Vec<Item>>), Error> {
    let mut assembly = Assembly::default();
    let mut tables = Vec::new();
    let adders = [add_chunk, add_entity, add_relation];
    for (([table, _], matrix), add) in FILES.iter().zip(matrices).zip(adders) {
        let path = directory.join(table);
        let mut items = Vec::new();
        jsonl::for_each_line(text::stream(&path, progress)?, &path, |line| {
            add(&mut assembly, line).map(|item| items.push(item))
        })?;
        matrix.check_aligned(&path, items.len())?;
        tables.push(items);
    }
    Ok((assembly, tables))
}

#[derive(Deserialize)]
struct ChunkRow<'a> {
    #[serde(borrow)]
    id: Name<'a>,
    doc_id: Name<'a>,
    file_path: Option<String>,
    text: String,
    #[serde(default)]
    headings: String,
}

fn add_chunk(assembly: &mut Assembly, line: &Line<'_>) -> Result<Item, Fault> {
    let ChunkRow { id, doc_id, file_path: path, text, headings } = line.parse()?;
    let [id, document] = [id, doc_id].map(|name| name.0.into_owned());
    assembly.add_chunk(Passage { id, document, path, headings, text })
}

#[derive(Deserialize)]
struct EntityRow<'a> {
    r#type: String,
    description: String,
    #[serde(borrow)]
    name: Name<'a>,
    source_ids: Vec<Name<'a>>,
    #[serde(default)]
    further_source_ids: Vec<String>,
}

fn add_entity(assembly: &mut Assembly, line: &Line<'_>) -> Result<Item, Fault> {
    let row: EntityRow<'_> = line.parse()?;
    let source_ids = row.source_ids.iter().map(|id| &*id.0);
    let fragment = assembly.fragment(row.r#type, row.description, source_ids)?;
    let item = assembly.add_entity(&row.name.0, fragment)?;
    assembly.add_further_sources(item, &row.further_source_ids).map(|()| item)
}

#[derive(Deserialize)]
struct RelationRow<'a> {
    keywords: Strings,
    description: String,
    weight: Value,
    #[serde(borrow)]
    source: Name<'a>,
    target: Name<'a>,
    source_ids: Vec<Name<'a>>,
    #[serde(default)]
    further_source_ids: Vec<String>,
}

fn add_relation(assembly: &mut Assembly, line: &Line<'_>) -> Result<Item, Fault> {
    let row: RelationRow<'_> = line.parse()?;
    let weight = json::number(&row.weight).unwrap_or(f64::NAN);
    let source_ids = row.source_ids.iter().map(|id| &*id.0);
    let keywords = row.keywords.into_vec().join(",");
    let fragment = assembly.fragment(keywords, row.description, source_ids)?;
    let item =
        assembly.add_relation([&row.source.0, &row.target.0], Fragment { weight, ..fragment })?;
    assembly.add_further_sources(item, &row.further_source_ids).map(|()| item)
}
