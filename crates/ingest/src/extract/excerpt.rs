//! Quotes a sentence within the bound on descriptions.

use crate::language::Sentence;

/// About 70 tokens of English. The time to embed a record grows with this.
pub(super) const MAX_DESCRIPTION_BYTES: usize = 320;
const ELLIPSIS: &str = "…";

/// The sentence on one line or, if it is long, the part of it around the word at `focus`.
pub(super) fn excerpt(prose: &str, sentence: &Sentence<'_>, focus: usize) -> String {
    let words = &sentence.words;
    let room = MAX_DESCRIPTION_BYTES - 2 * ELLIPSIS.len();
    let (mut first, mut last) = (focus, focus);
    // What comes before a name says more about it than what follows, so that side grows faster.
    for step in (0..3).cycle() {
        let can_precede = first > 0 && words[last].end() - words[first - 1].start <= room;
        let can_follow =
            words.get(last + 1).is_some_and(|next| next.end() - words[first].start <= room);
        match (can_precede, can_follow) {
            (false, false) => break,
            (true, _) if step > 0 || !can_follow => first -= 1,
            _ => last += 1,
        }
    }
    let quoted = &prose[words[first].start..words[last].end()];
    let quoted = &quoted[..quoted.floor_char_boundary(room)];
    let quoted =
        quoted.trim_end_matches(['|', ' ']).split_whitespace().collect::<Vec<_>>().join(" ");
    let [before, after] =
        [first > 0, last + 1 < words.len()].map(|is_cut| if is_cut { ELLIPSIS } else { "" });
    format!("{before}{quoted}{after}")
}
