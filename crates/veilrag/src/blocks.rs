//! Rows as the bytes of blocks.
//!
//! A row's text is its *view*, which is cut to the vault's token limit and is all that a query
//! fetches, and then its *body*, which holds whatever else an update needs. A chunk's body has its
//! whole text if the view is cut, and then its *mentions*: what it says of each record. So erasing
//! the chunk erases those, and a hub gains a source without its thousands of others being read.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use veilrag_graph::Vector;
use veilrag_vault::BlockId;

use crate::catalog::TEXT_BLOCK_BYTES;

#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    /// The length before compression, or zero if there was none.
    inflated: usize,
    #[serde(borrow, with = "serde_bytes")]
    bytes: Cow<'a, [u8]>,
}

thread_local! {
    static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

pub(crate) fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    postcard::to_vec(value).expect("these types can all be encoded")
}

/// Encodes `value`, compressed if that saves a block. The store never sees a row's size.
pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    let bytes = encode(value);
    let plain = encode(&Packed { inflated: 0, bytes: Cow::Borrowed(&bytes) });
    if block_count(&plain) == 1 {
        return plain;
    }
    let compressed = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(&bytes));
    let compressed = compressed.expect("zstd takes any bytes").into();
    let compressed = encode(&Packed { inflated: bytes.len(), bytes: compressed });
    if block_count(&compressed) < block_count(&plain) { compressed } else { plain }
}

/// What [`pack`] was given, from blocks that the vault has authenticated.
pub(crate) fn unpack<T: DeserializeOwned>(blocks: &[u8]) -> T {
    let Packed { inflated, mut bytes } = postcard::from_bytes(blocks).expect("it was packed here");
    if inflated > 0 {
        let plain = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(&bytes, inflated));
        bytes = plain.expect("it was compressed here").into();
    }
    postcard::from_bytes(&bytes).expect("it was encoded here")
}

/// Takes what lies in `blocks` from the front of `text`.
pub(crate) fn take<T: DeserializeOwned>(text: &mut &[u8], blocks: &Range<BlockId>) -> T {
    unpack(text.split_off(..blocks.len() * TEXT_BLOCK_BYTES).expect("they were read"))
}

pub(crate) fn block_count(bytes: &[u8]) -> usize {
    bytes.len().div_ceil(TEXT_BLOCK_BYTES)
}

pub(crate) fn vector_bytes(vector: &Vector) -> &[u8] {
    bytemuck::cast_slice(vector.halves())
}

pub(crate) fn vector_of(block: &[u8]) -> Vector {
    Vector::from_halves(bytemuck::pod_collect_to_vec(block).into())
}
