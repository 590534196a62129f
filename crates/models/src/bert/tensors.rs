//! Float32 tensors, read by name and expected shape from a safetensors file.

use std::borrow::Cow;

use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

use crate::Error;
use crate::files::ModelFile;

const _: () = assert!(cfg!(target_endian = "little"), "tensors are read in place");

pub(super) struct Tensors<'a> {
    file: &'a ModelFile,
    index: Metadata,
    data_offset: usize,
}

impl<'a> Tensors<'a> {
    pub fn parse(file: &'a ModelFile) -> Result<Self, Error> {
        // This also checks that every tensor lies inside the file and has the size of its shape.
        let (header_bytes, index) = SafeTensors::read_metadata(&file.bytes)
            .map_err(|cause| Error::malformed(&file.path, cause))?;
        Ok(Self { file, index, data_offset: size_of::<u64>() + header_bytes })
    }

    /// A whole tensor. It is checked for NaN, which quantisation would turn into a number.
    pub fn read(&self, name: &str, shape: &[usize]) -> Result<Cow<'a, [f32]>, Error> {
        let values = floats(self.file, self.locate(name, shape)?, shape.iter().product());
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(Error::malformed(&self.file.path, format!("{name} is not finite")));
        }
        Ok(values)
    }

    /// A matrix that stays in the file, because a text needs few of its rows.
    pub fn table(&self, name: &str, rows: usize, width: usize) -> Result<Table, Error> {
        Ok(Table { offset: self.locate(name, &[rows, width])?, rows, width })
    }

    fn locate(&self, name: &str, shape: &[usize]) -> Result<usize, Error> {
        let path = &self.file.path;
        // A model with a head keeps its encoder under its family's name.
        let find = |prefix| self.index.info(&format!("{prefix}{name}"));
        let Some(tensor) = ["", "bert.", "distilbert."].into_iter().find_map(find) else {
            return Err(Error::malformed(path, format!("it has no tensor {name}")));
        };
        if tensor.dtype != Dtype::F32 {
            return Err(Error::unsupported(path, format!("{:?} weights", tensor.dtype)));
        }
        if tensor.shape != shape {
            let cause = format!("{name} is {:?}, but config.json makes it {shape:?}", tensor.shape);
            return Err(Error::malformed(path, cause));
        }
        Ok(self.data_offset + tensor.data_offsets.0)
    }
}

/// Where a matrix lies in its file.
pub(super) struct Table {
    offset: usize,
    rows: usize,
    width: usize,
}

impl Table {
    pub fn row<'a>(&self, file: &'a ModelFile, row: usize) -> Cow<'a, [f32]> {
        assert!(row < self.rows, "the tokenizer was checked against the model's sizes");
        floats(file, self.offset + row * self.width * size_of::<f32>(), self.width)
    }
}

/// Copies only if the file's writer did not align its tensors.
fn floats(file: &ModelFile, offset: usize, count: usize) -> Cow<'_, [f32]> {
    let bytes = &file.bytes[offset..][..count * size_of::<f32>()];
    bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| Cow::Owned(bytemuck::pod_collect_to_vec(bytes)), Cow::Borrowed)
}
