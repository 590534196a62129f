//! NumPy matrices of one vector a row, read in parallel blocks.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use half::f16;
use npyz::{DType, NpyHeader, Order, TypeChar, TypeRead};
use rayon::prelude::*;
use veilrag_graph::{MAX_DIMENSION, VectorError};

use crate::error::{COPY_AGAIN, Error, Fault, Place};
use crate::progress::Progress;

/// NumPy writes 128 bytes for a matrix.
const MAX_HEADER_BYTES: u64 = 4096;
/// Few enough for a block to stay in cache while it is converted.
const BLOCK_ROWS: usize = 256;
const SAVE_A_MATRIX: &str = "save one vector a row with numpy.save, as float16, float32 or float64";

/// A file whose header has been checked against its length.
pub(crate) struct Matrix {
    path: PathBuf,
    rows: usize,
    columns: usize,
    order: Order,
    number: DType,
    number_bytes: usize,
    data_offset: u64,
}

impl Matrix {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut file = File::open(path).map_err(Error::io(path))?;
        let file_bytes = file.metadata().map_err(Error::io(path))?.len();
        let header = NpyHeader::from_reader((&file).take(MAX_HEADER_BYTES)).map_err(|error| {
            let fault = match error.kind() {
                _ if file_bytes == 0 => Fault::new("the file is empty", COPY_AGAIN),
                io::ErrorKind::UnexpectedEof => Fault::new("the header is cut short", COPY_AGAIN),
                _ => Fault::new("it does not begin as a .npy file does", SAVE_A_MATRIX),
            };
            fault.in_file(path)
        })?;
        let data_offset = file.stream_position().map_err(Error::io(path))?;
        Self::checked(path, &header, data_offset..file_bytes).map_err(|fault| fault.in_file(path))
    }

    /// The file and its vectors' length, if it has any vectors.
    pub fn dimension(&self) -> Option<(&Path, usize)> {
        (self.rows > 0).then_some((&self.path, self.columns))
    }

    /// Refuses a matrix that does not have a row for each of the `rows` of `table`.
    pub fn check_aligned(&self, table: &Path, rows: usize) -> Result<(), Error> {
        if self.rows == rows {
            return Ok(());
        }
        let cause = format!("it has {rows} rows, but {} has {}", self.path.display(), self.rows);
        Err(Fault::new(cause, "export the two together, with one vector for each row")
            .in_file(table))
    }

    /// Passes each row and its index through `convert`. The error is that of the first bad row.
    pub fn map_rows<T: Send>(
        &self,
        progress: &Progress<'_>,
        convert: impl Fn(usize, &[f32]) -> Result<T, VectorError> + Sync,
    ) -> Result<Vec<T>, Error> {
        let read = |buffers: &mut (Vec<u8>, Vec<f32>), first: usize| {
            let (bytes, values) = buffers;
            let rows = first..self.rows.min(first + BLOCK_ROWS);
            self.read_block(&rows, bytes)
                .and_then(|()| self.decode_block(bytes, values))
                .map_err(Error::io(&self.path))?;
            progress.advance(bytes.len() as u64);
            let vectors = rows.zip(values.chunks_exact(self.columns)).map(|(row, vector)| {
                convert(row, vector).map_err(|error| bad_vector(&self.path, row, error))
            });
            vectors.collect::<Result<Vec<T>, Error>>()
        };
        let firsts = (0..self.rows).into_par_iter().step_by(BLOCK_ROWS);
        let blocks: Vec<_> = firsts.map_init(Default::default, read).collect();
        let mut converted = Vec::with_capacity(self.rows);
        for block in blocks {
            converted.extend(block?);
        }
        Ok(converted)
    }

    fn checked(path: &Path, header: &NpyHeader, data: Range<u64>) -> Result<Self, Fault> {
        let number = header.dtype();
        let number_bytes = match (&number, number.num_bytes()) {
            (DType::Plain(name), Some(bytes @ (2 | 4 | 8)))
                if name.type_char() == TypeChar::Float =>
            {
                bytes
            }
            _ => return Err(Fault::new(format!("its type is {}", number.descr()), SAVE_A_MATRIX)),
        };
        let (rows, columns) = match *header.shape() {
            // The first is what `numpy.array([])` has.
            [0] | [0, _] => (0, 0),
            [rows, columns] => (rows, columns),
            ref shape => return Err(Fault::new(format!("its shape is {shape:?}"), SAVE_A_MATRIX)),
        };
        if rows > 0 {
            check_dimension(columns)?;
        }
        let expected = u128::from(rows) * u128::from(columns) * number_bytes as u128;
        let found = data.end.saturating_sub(data.start);
        if expected != u128::from(found) {
            let fault = if expected > found.into() { "is cut short" } else { "is too long" };
            let cause = format!(
                "the file {fault}: {rows} rows of {columns} take {expected} bytes, not {found}"
            );
            return Err(Fault::new(cause, COPY_AGAIN));
        }
        Ok(Self {
            path: path.to_owned(),
            rows: rows as usize,
            columns: columns as usize,
            order: header.order(),
            number,
            number_bytes,
            data_offset: data.start,
        })
    }

    /// Fills `bytes` with the numbers of `rows`, in the file's own order.
    fn read_block(&self, rows: &Range<usize>, bytes: &mut Vec<u8>) -> io::Result<()> {
        // In Fortran order the block lies in one run for each column.
        let (first, run_numbers) = match self.order {
            Order::C => (rows.start * self.columns, rows.len() * self.columns),
            Order::Fortran => (rows.start, rows.len()),
        };
        bytes.resize(rows.len() * self.columns * self.number_bytes, 0);
        let mut file = File::open(&self.path)?;
        for (index, run) in bytes.chunks_exact_mut(run_numbers * self.number_bytes).enumerate() {
            let offset = (first + index * self.rows) * self.number_bytes;
            file.seek(SeekFrom::Start(self.data_offset + offset as u64))?;
            file.read_exact(run)?;
        }
        Ok(())
    }

    /// Fills `values` with a block's numbers, row after row.
    fn decode_block(&self, bytes: &[u8], values: &mut Vec<f32>) -> io::Result<()> {
        values.resize(bytes.len() / self.number_bytes, 0.0);
        match self.number_bytes {
            2 => self.decode_numbers(bytes, values, f16::to_f32),
            4 => self.decode_numbers(bytes, values, |number: f32| number),
            _ => self.decode_numbers(bytes, values, |number: f64| number as f32),
        }?;
        if self.order == Order::Fortran {
            let rows = values.len() / self.columns;
            let source = |at: usize| values[at % self.columns * rows + at / self.columns];
            *values = (0..values.len()).map(source).collect();
        }
        Ok(())
    }

    fn decode_numbers<T: npyz::Deserialize>(
        &self,
        bytes: &[u8],
        values: &mut [f32],
        to_f32: impl Fn(T) -> f32,
    ) -> io::Result<()> {
        let reader = T::reader(&self.number).map_err(io::Error::other)?;
        for (value, number) in values.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
            *value = to_f32(reader.read_one(number)?);
        }
        Ok(())
    }
}

/// Refuses a dimension before any memory is sized by it.
pub(crate) fn check_dimension(dimension: u64) -> Result<(), Fault> {
    if (1..=MAX_DIMENSION as u64).contains(&dimension) {
        return Ok(());
    }
    let cause = format!("each vector {}", VectorError::Dimension(dimension as usize));
    Err(Fault::new(cause, "check that each row is one embedding, or use a smaller model"))
}

/// The dimension that all these files share, if there are any.
pub(crate) fn common_dimension<'a>(
    files: impl IntoIterator<Item = (&'a Path, usize)>,
) -> Result<Option<usize>, Error> {
    let mut files = files.into_iter();
    let Some((first, dimension)) = files.next() else { return Ok(None) };
    let Some((path, other)) = files.find(|&(_, other)| other != dimension) else {
        return Ok(Some(dimension));
    };
    let first = first.display();
    let cause =
        format!("its vectors have {other} dimensions, but those of {first} have {dimension}");
    Err(Fault::new(cause, "embed them all with one model").in_file(path))
}

/// The error for the vector at `index`, counted from 0.
pub(crate) fn bad_vector(path: &Path, index: usize, error: VectorError) -> Error {
    Fault::new(format!("the vector {error}"), "embed that row again")
        .at(Place::Row(path.to_owned(), index as u64 + 1))
}
