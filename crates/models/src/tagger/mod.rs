//! Finds the names of people, organisations and places.

mod case;
mod local;

use std::ops::Range;

pub use local::LocalTagger;

use crate::Error;

/// The commonest, which the default tagger cannot read.
pub const CHINESE_SURNAMES: &str = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘蒋蔡\
                                    杜叶程苏魏吕丁沈姚卢姜崔钟谭陆汪范廖贾韦邹孟熊秦邱尹薛張劉陳楊黃趙吳孫";
/// Characters that more often follow a name of two than end one of three.
pub const AFTER_CHINESE_NAMES: &str =
    "的了是在和与及说于因为对把被给向从到有开住来去做看用将已也都就";

/// Whether the line that ends at `newline` was only too long, so that a name may go on past it.
pub fn is_wrapped(text: &str, newline: usize) -> bool {
    const LEAST_BYTES: usize = 32;
    let (before, after) = (&text.as_bytes()[..newline], &text[newline + 1..]);
    let opening = after[..after.floor_char_boundary(24)].lines().next().unwrap_or_default();
    before.last_chunk::<LEAST_BYTES>().is_some_and(|line| !line.contains(&b'\n'))
        && !opening.contains(':')
}

/// Finds names in text.
pub trait Tagger: Send + Sync {
    /// The names in `text`, in order and apart, whose words each have at least `least_chance` of
    /// being part of one.
    fn tag(&self, text: &str, least_chance: f32) -> Result<Vec<Tag>, Error>;

    /// Whether `word`, in any case, is more often an ordinary word than a name, as "Will" is.
    fn is_ordinary(&self, word: &str) -> bool;
}

/// One name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    /// Its bytes, which are whole words.
    pub span: Range<usize>,
    /// What it names.
    pub kind: NameKind,
}

/// What a name is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum NameKind {
    Person,
    Organization,
    Location,
    /// Such as a work, an event or a nationality.
    Other,
}
