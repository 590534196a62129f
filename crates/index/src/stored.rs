//! The serialised form of an index. The blocks travel as one byte string, so loading is a copy.

use std::borrow::Cow;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::codes::Codes;
use crate::layout::{Layout, Line};
use crate::space::Space;

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    rows: u32,
    bits: u8,
    seed: [u8; 32],
    /// Its length is the dimension.
    axis: Cow<'a, [f32]>,
    #[serde(borrow, with = "serde_bytes")]
    blocks: Cow<'a, [u8]>,
}

impl Serialize for Codes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored {
            rows: self.layout.rows as u32,
            bits: self.layout.bits as u8,
            seed: self.space.seed,
            axis: Cow::Borrowed(&self.space.axis),
            blocks: Cow::Borrowed(bytemuck::cast_slice(&self.lines)),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Codes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { rows, bits, seed, axis, blocks } = Stored::deserialize(deserializer)?;
        let layout = Layout { rows: rows as usize, dimension: axis.len(), bits: bits.into() };
        if !layout.is_valid() || blocks.len() != layout.lines() * size_of::<Line>() {
            return Err(D::Error::custom("the sizes of an index do not agree"));
        }
        let lines =
            blocks.as_chunks::<{ size_of::<Line>() }>().0.iter().map(|&it| bytemuck::cast(it));
        let space = Space::new(layout, axis.into_owned(), seed);
        Ok(Self { layout, space, lines: lines.collect() })
    }
}
