//! What a client and the `veilrag-store` server send each other, without I/O.
//!
//! A request's body is a [`Call`] in postcard, and then the cells of a write. The reply to a
//! gather or a read is the bytes that were asked for, with nothing around them.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Area, Gather, Put, Slot};

/// Where calls are posted, below the server's address.
pub const ROUTE: &str = "/v1/call";
/// Marks the server's own replies, as against a proxy's or another program's.
pub const MEDIA_TYPE: &str = "application/vnd.veilrag.store";
/// The most that one call may read or write.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;
/// The most that a [`Call`] itself may take.
pub const MAX_CALL_BYTES: usize = 4 << 20;
/// Twice the largest cell that a vault makes.
pub const MAX_CELL_BYTES: usize = 2 << 20;
/// The most areas that one call may touch.
pub const MAX_PARTS: usize = 16;
/// The most areas that one token may hold, and so the most names in a reply.
pub const MAX_AREAS: usize = 65_536;

/// A method of [`Store`](crate::Store), with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Call<'a> {
    Gather(Vec<Groups<'a>>),
    Read(Cells<'a>),
    Write { version: u64, parts: Vec<Cells<'a>> },
    List(Cow<'a, str>),
    Size(Cow<'a, str>),
    Remove(Cow<'a, str>),
}

/// A [`Gather`] as it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups<'a> {
    area: Area,
    slots: Cow<'a, [Slot]>,
    sizes: Cow<'a, [u8]>,
}

/// Whole cells of one area.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cells<'a> {
    /// Where they lie.
    pub area: Area,
    /// Which they are.
    pub cells: Cow<'a, [u32]>,
}

/// A call that keeps every limit, and whose numbers agree with each other and with its payload.
#[derive(Debug)]
pub struct Checked<'a> {
    call: Call<'static>,
    payload: &'a [u8],
}

/// What is wrong with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// It does not parse, or its numbers disagree.
    #[error("{0}")]
    Invalid(&'static str),
    /// It passes a limit.
    #[error("a call may touch {MAX_PAYLOAD_BYTES} bytes in {MAX_PARTS} areas; split it")]
    TooLarge,
}

impl Call<'_> {
    /// The start of the request's body.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_vec(self).expect("a call can be encoded")
    }

    /// The bytes of the store that it reads or writes.
    pub fn touched_bytes(&self) -> usize {
        match self {
            Self::Gather(parts) => parts.iter().map(|p| p.slots.len() * p.area.slot_bytes).sum(),
            Self::Read(part) => part.bytes(),
            Self::Write { parts, .. } => parts.iter().map(Cells::bytes).sum(),
            Self::List(_) | Self::Size(_) | Self::Remove(_) => 0,
        }
    }

    /// The areas whose cells it touches.
    pub fn areas(&self) -> Vec<&Area> {
        match self {
            Self::Gather(parts) => parts.iter().map(|part| &part.area).collect(),
            Self::Read(part) => vec![&part.area],
            Self::Write { parts, .. } => parts.iter().map(|part| &part.area).collect(),
            Self::List(_) | Self::Size(_) | Self::Remove(_) => Vec::new(),
        }
    }

    fn check(&self, payload_bytes: usize) -> Result<(), Malformed> {
        self.areas().into_iter().try_for_each(check_area)?;
        if self.areas().len() > MAX_PARTS || self.touched_bytes() > MAX_PAYLOAD_BYTES {
            return Err(Malformed::TooLarge);
        }
        let written = if matches!(self, Self::Write { .. }) { self.touched_bytes() } else { 0 };
        require(payload_bytes == written, "the body's length does not match its cells")?;
        match self {
            Self::Gather(parts) => parts.iter().try_for_each(Groups::check),
            Self::Read(_) => Ok(()),
            Self::Write { parts, .. } => {
                let mut seen = HashSet::new();
                let mut cells = parts
                    .iter()
                    .flat_map(|part| part.cells.iter().map(|cell| (&part.area.name, cell)));
                require(cells.all(|cell| seen.insert(cell)), "a cell is written twice")
            }
            Self::List(prefix) if prefix.is_empty() => Ok(()),
            Self::List(name) | Self::Size(name) | Self::Remove(name) => check_name(name),
        }
    }
}

impl<'a> Checked<'a> {
    /// Parses a request's whole body.
    pub fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let head = &body[..body.len().min(MAX_CALL_BYTES)];
        let (call, rest) = postcard::take_from_bytes::<Call<'static>>(head)
            .map_err(|_| Malformed::Invalid("the body does not start with a call"))?;
        let payload = &body[head.len() - rest.len()..];
        call.check(payload.len())?;
        Ok(Self { call, payload })
    }

    /// What is asked.
    pub fn call(&self) -> &Call<'static> {
        &self.call
    }

    /// The cells of a write, or none.
    pub fn puts(&self) -> Vec<Put<'_>> {
        let Call::Write { parts, .. } = &self.call else { return Vec::new() };
        let mut rest = self.payload;
        let puts = parts.iter().map(|part| {
            let bytes = rest.split_off(..part.bytes()).expect("the length was checked");
            Put { area: &part.area, cells: &part.cells, bytes }
        });
        puts.collect()
    }
}

impl Groups<'_> {
    /// As a store takes it.
    pub fn gather(&self) -> Gather<'_> {
        Gather { area: &self.area, slots: &self.slots, groups: &self.sizes }
    }

    fn check(&self) -> Result<(), Malformed> {
        let grouped: usize = self.sizes.iter().map(|&count| usize::from(count)).sum();
        let is_inside = |&(_, slot): &Slot| usize::from(slot) < self.area.cell_slots;
        require(!self.sizes.contains(&0), "a group is empty")?;
        require(grouped == self.slots.len(), "the groups do not add up to the slots")?;
        require(self.slots.iter().all(is_inside), "a slot lies outside its cell")
    }
}

impl<'a> From<&Gather<'a>> for Groups<'a> {
    fn from(&Gather { area, slots, groups }: &Gather<'a>) -> Self {
        Self { area: area.clone(), slots: slots.into(), sizes: groups.into() }
    }
}

impl<'a> Cells<'a> {
    /// These `cells` of `area`.
    pub fn new(area: &Area, cells: &'a [u32]) -> Self {
        Self { area: area.clone(), cells: cells.into() }
    }

    fn bytes(&self) -> usize {
        self.cells.len() * self.area.cell_bytes()
    }
}

/// The reply to a list: each name, and a line feed after it.
pub fn encode_names(names: &[String]) -> Vec<u8> {
    names.iter().flat_map(|name| name.bytes().chain(*b"\n")).collect()
}

/// The names in the reply to a list of `prefix`, unless it holds anything else.
pub fn parse_names(reply: &[u8], prefix: &str) -> Option<Vec<String>> {
    let names = str::from_utf8(reply).ok()?.split_inclusive('\n').enumerate();
    let name = |(index, line): (usize, &str)| {
        let name = line.strip_suffix('\n').filter(|_| index < MAX_AREAS)?;
        (Area::is_name(name) && name.starts_with(prefix)).then(|| name.to_owned())
    };
    names.map(name).collect()
}

fn check_area(area: &Area) -> Result<(), Malformed> {
    check_name(&area.name)?;
    let fits = (1..=256).contains(&area.cell_slots)
        && (1..=MAX_CELL_BYTES / area.cell_slots).contains(&area.slot_bytes);
    require(fits, "a cell must have 1 to 256 slots, and 1 byte to 2 MiB")
}

fn check_name(name: &str) -> Result<(), Malformed> {
    require(Area::is_name(name), "a name must have 1 to 100 of a-z, 0-9 and the hyphen")
}

fn require(holds: bool, fault: &'static str) -> Result<(), Malformed> {
    if holds { Ok(()) } else { Err(Malformed::Invalid(fault)) }
}
