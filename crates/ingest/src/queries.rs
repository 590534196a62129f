//! Batches of queries, from a bundle or from JSON Lines.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use veilrag_graph::{Vector, VectorError};

use crate::error::{Error, Fault};
use crate::jsonl::{self, Name, Strings};
use crate::keywords::Keywords;
use crate::npy::{self, Matrix};
use crate::progress::Progress;

/// One row of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchQuery {
    /// Echoed with the result. A row that has none gets its line number.
    pub id: Value,
    /// The question, which is not blank.
    pub query: String,
    /// `None` if the row gives neither list.
    pub keywords: Option<Keywords>,
    /// A bundle's embeddings of the question, the low-level and the high-level keywords, not
    /// scaled. Each is finite, and only that of a level with no keywords can be all zeros.
    pub vectors: Option<[Vec<f32>; 3]>,
}

/// Reads a bundle directory's queries, or JSON Lines rows `{id, query}` that may add
/// `ll_keywords` and `hl_keywords`.
pub fn read_queries(path: &Path) -> Result<Vec<BatchQuery>, Error> {
    if !path.is_dir() {
        return read_rows(path);
    }
    let table = path.join("queries.jsonl");
    let mut queries = read_rows(&table)?;
    let [q, ll, hl] = ["q", "ll", "hl"].map(|level| path.join(format!("queries.{level}.npy")));
    let matrices = [Matrix::open(&q)?, Matrix::open(&ll)?, Matrix::open(&hl)?];
    npy::common_dimension(matrices.iter().filter_map(Matrix::dimension))?;

    let [q, ll, hl] = &matrices;
    let q = read_vectors(q, &table, &queries, |_| true)?;
    let ll = read_vectors(ll, &table, &queries, |keywords| !keywords.low_level.is_empty())?;
    let hl = read_vectors(hl, &table, &queries, |keywords| !keywords.high_level.is_empty())?;
    for (query, ((q, ll), hl)) in queries.iter_mut().zip(q.into_iter().zip(ll).zip(hl)) {
        query.vectors = Some([q, ll, hl]);
    }
    Ok(queries)
}

/// A question, and what answers it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GoldQuery {
    /// It is not blank.
    pub question: String,
    /// The ids of documents or chunks, or the paths of files: at least one, and each once.
    pub gold: Vec<String>,
}

/// Reads JSON Lines rows `{question, gold}`.
pub fn read_gold_queries(path: &Path) -> Result<Vec<GoldQuery>, Error> {
    let rows = jsonl::read_all(path, |line| {
        let GoldRow { question, gold } = line.parse()?;
        let mut gold = match gold {
            Gold::One(name) => vec![name.0.trim().to_owned()],
            Gold::Many(names) => names.iter().map(|name| name.0.trim().to_owned()).collect(),
        };
        gold.sort_unstable();
        gold.dedup();
        if question.trim().is_empty() || gold.is_empty() {
            return Err(Fault::new(
                "the question or its gold is empty",
                "fill it in or remove the row",
            ));
        }
        Ok(GoldQuery { question, gold })
    })?;
    let empty = || Fault::new("the file is empty", "write a row {question, gold}").in_file(path);
    Some(rows).filter(|rows| !rows.is_empty()).ok_or_else(empty)
}

#[derive(Deserialize)]
struct GoldRow<'a> {
    #[serde(alias = "query")]
    question: String,
    #[serde(borrow)]
    gold: Gold<'a>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "gold must be an id or a list of ids")]
enum Gold<'a> {
    One(#[serde(borrow)] Name<'a>),
    Many(#[serde(borrow)] Vec<Name<'a>>),
}

#[derive(Deserialize)]
struct Row {
    id: Option<Value>,
    #[serde(alias = "question")]
    query: String,
    ll_keywords: Option<Strings>,
    hl_keywords: Option<Strings>,
}

fn read_rows(path: &Path) -> Result<Vec<BatchQuery>, Error> {
    let queries = jsonl::read_all(path, |line| {
        let row: Row = line.parse()?;
        if row.query.trim().is_empty() {
            return Err(Fault::new("the query is blank", "fill it in or remove the row"));
        }
        let given = row.ll_keywords.is_some() || row.hl_keywords.is_some();
        let [low_level, high_level] =
            [row.ll_keywords, row.hl_keywords].map(|list| list.map_or_default(Strings::into_vec));
        Ok(BatchQuery {
            id: row.id.unwrap_or_else(|| line.number.into()),
            query: row.query,
            keywords: given.then_some(Keywords { low_level, high_level }),
            vectors: None,
        })
    })?;
    if queries.is_empty() {
        return Err(Fault::new("the file is empty", "write a row {id, query}").in_file(path));
    }
    Ok(queries)
}

/// `is_searched` tells from a query's keywords whether its row of `matrix` will be used.
fn read_vectors(
    matrix: &Matrix,
    table: &Path,
    queries: &[BatchQuery],
    is_searched: fn(&Keywords) -> bool,
) -> Result<Vec<Vec<f32>>, Error> {
    matrix.check_aligned(table, queries.len())?;
    let none = Keywords::default();
    matrix.map_rows(&Progress::silent(), |row, values| match Vector::unit(values) {
        Err(VectorError::Zero) if !is_searched(queries[row].keywords.as_ref().unwrap_or(&none)) => {
            Ok(values.to_vec())
        }
        checked => checked.map(|_| values.to_vec()),
    })
}
