//! The host's table of certificates (AMD's GHCB specification, publication 56421).

use crate::Chain;

pub(crate) const VCEK: u128 = 0x63da758d_e664_4564_adc5_f4b93be8accd;
pub(crate) const ASK: u128 = 0x4ab7b379_bbac_4fe4_a02f_05aef327c782;
pub(crate) const ARK: u128 = 0xc0b406a4_a803_4952_9743_3fb6014cd0ae;
const VLEK: u128 = 0xa8074bc2_a25a_483e_aae6_39c045a0b8a1;

/// A GUID, then an offset from the start of the table and a length. A zero GUID ends the entries.
const ENTRY_BYTES: usize = 24;

/// `None` unless all three lie within the table, which the host may have filled with anything.
pub(crate) fn chain(table: &[u8]) -> Option<Chain> {
    let find = |wanted| {
        let mut entries = table.as_chunks::<ENTRY_BYTES>().0.iter().map_while(entry);
        let (_, start, length) = entries.find(|&(guid, ..)| guid == wanted)?;
        Some(table.get(start..)?.get(..length).filter(|it| !it.is_empty())?.to_vec())
    };
    // A VLEK is passed on so that the verifier can refuse it by name.
    Some(Chain { vcek: find(VCEK).or_else(|| find(VLEK))?, ask: find(ASK)?, ark: find(ARK)? })
}

fn entry(bytes: &[u8; ENTRY_BYTES]) -> Option<(u128, usize, usize)> {
    let guid = u128::from_be_bytes(*bytes.first_chunk()?);
    let number = |at: usize| Some(u32::from_le_bytes(*bytes[at..].first_chunk()?) as usize);
    (guid != 0).then_some((guid, number(16)?, number(20)?))
}
