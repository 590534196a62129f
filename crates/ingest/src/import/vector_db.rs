//! NanoVectorDB files: `{embedding_dim, data, matrix}`, where `matrix` is one base64 string of
//! little-endian float32 rows that line up with `data`.

use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::BASE64_STANDARD;
use base64::read::DecoderReader;
use serde::Deserialize;
use struson::reader::JsonReader;
use veilrag_graph::Vector;

use super::assembly::{Assembly, Item};
use super::json::{self, Json, Stop};
use crate::error::{Error, Fault};
use crate::npy;
use crate::progress::Progress;

const REMOVE_IT: &str = "copy it again, or remove it to have its records embedded anew";

/// The vectors of one file, and what each belongs to.
pub(super) struct VectorDb {
    path: PathBuf,
    keys: Vec<Key>,
    vectors: Vec<Vector>,
}

/// The fields of a row that name its chunk, entity or relation.
#[derive(Deserialize)]
struct Key {
    #[serde(rename = "__id__")]
    id: String,
    entity_name: Option<String>,
    src_id: Option<String>,
    tgt_id: Option<String>,
}

impl VectorDb {
    pub fn read(path: &Path, progress: &Progress<'_>) -> Result<Self, Error> {
        let (mut dimension, mut keys, mut vectors) = (None, None, None);
        // A second pass is needed only if a tool moved the matrix before its dimension.
        for _ in 0..2 {
            json::for_each_member(path, progress, |name, json| {
                match (name.as_str(), dimension) {
                    ("embedding_dim", _) => dimension = Some(read_dimension(json)?),
                    ("data", _) => keys = Some(json.deserialize_next::<Vec<Key>>()?),
                    ("matrix", Some(dimension)) => {
                        vectors = Some(read_matrix(json, dimension, path)?);
                    }
                    _ => json.skip_value()?,
                }
                Ok(())
            })?;
            if vectors.is_some() {
                break;
            }
        }
        let cause = match (keys, vectors) {
            (Some(keys), Some(vectors)) if keys.len() == vectors.len() => {
                return Ok(Self { path: path.to_owned(), keys, vectors });
            }
            (Some(keys), Some(vectors)) => {
                format!("`data` has {} rows, but `matrix` has {}", keys.len(), vectors.len())
            }
            _ => "it lacks `embedding_dim`, `data` or `matrix`".to_owned(),
        };
        Err(Fault::new(cause, REMOVE_IT).in_file(path))
    }

    /// The file and its vectors' length, if it has any vectors.
    pub fn dimension(&self) -> Option<(&Path, usize)> {
        self.vectors.first().map(|vector| (self.path.as_path(), vector.halves().len()))
    }

    pub fn attach_to(self, assembly: &mut Assembly) {
        for (key, vector) in self.keys.iter().zip(self.vectors) {
            assembly.attach(key.find(assembly), vector);
        }
    }
}

impl Key {
    fn find(&self, assembly: &Assembly) -> Option<Item> {
        match (&self.entity_name, &self.src_id, &self.tgt_id) {
            (_, Some(source), Some(target)) => assembly.find_relation([source, target]),
            (Some(name), _, _) => assembly.find_entity(name),
            _ => assembly.find_chunk(&self.id),
        }
    }
}

fn read_dimension(json: &mut Json<'_>) -> Result<usize, Stop> {
    let absent = || Fault::new("`embedding_dim` is not a number", REMOVE_IT);
    let dimension = json::number(&json.deserialize_next()?).ok_or_else(absent)? as u64;
    npy::check_dimension(dimension)?;
    Ok(dimension as usize)
}

fn read_matrix(json: &mut Json<'_>, dimension: usize, path: &Path) -> Result<Vec<Vector>, Stop> {
    let mut matrix = DecoderReader::new(json.next_string_reader()?, &BASE64_STANDARD);
    let row_bytes = dimension * size_of::<f32>();
    let (mut bytes, mut values, mut vectors) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        bytes.clear();
        match matrix.by_ref().take(row_bytes as u64).read_to_end(&mut bytes)? {
            0 => return Ok(vectors),
            read if read < row_bytes => {
                let cause = format!("`matrix` does not divide into rows of {dimension} numbers");
                return Err(Fault::new(cause, REMOVE_IT).into());
            }
            _ => {}
        }
        values.clear();
        values.extend(bytes.as_chunks().0.iter().map(|&number| f32::from_le_bytes(number)));
        let vector = Vector::new(&values);
        vectors.push(
            vector.map_err(|error| Stop::Placed(npy::bad_vector(path, vectors.len(), error)))?,
        );
    }
}
