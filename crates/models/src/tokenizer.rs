//! Text to token ids, reading no more of a long text than the window needs.

use std::path::PathBuf;

use tokenizers::{Encoding, PostProcessor, TruncationDirection};

use crate::Error;
use crate::files::ModelFile;

/// English takes under five bytes a token, so the first prefix tried is nearly always enough.
const PREFIX_BYTES_PER_TOKEN: usize = 6;
const PREFIX_GROWTH: usize = 4;

pub(crate) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    path: PathBuf,
    window: usize,
}

impl Tokenizer {
    /// Loads a tokenizer whose sequences have at most `length` ids, all below `vocabulary`.
    pub fn load(file: &ModelFile, length: usize, vocabulary: usize) -> Result<Self, Error> {
        let malformed = |cause| Error::malformed(&file.path, cause);
        let mut inner = tokenizers::Tokenizer::from_bytes(&file.bytes).map_err(malformed)?;
        // The file's own padding and cut are left over from training.
        inner.with_padding(None).with_truncation(None).map_err(malformed)?;
        // A "[SEP]" in a document is text, and must not pass for the separator.
        inner.set_encode_special_tokens(true);

        let special = inner.get_post_processor().map_or(0, |frame| frame.added_tokens(false));
        if special == 0 || special >= length {
            let feature = format!("{special} special tokens in a sequence of {length}");
            return Err(Error::unsupported(&file.path, feature));
        }
        let tokenizer = Self { inner, path: file.path.clone(), window: length - special };

        // A hieroglyph shows that unknown characters have a token, and brings out the special ids.
        let probe = tokenizer.sequence("\u{13000}")?;
        let largest = tokenizer.inner.get_vocab(true).into_values().chain(probe).max();
        if largest.is_some_and(|id| id as usize >= vocabulary) {
            let cause = format!("it has tokens beyond the model's {vocabulary}");
            return Err(Error::malformed(&file.path, cause));
        }
        Ok(tokenizer)
    }

    pub fn window(&self) -> usize {
        self.window
    }

    pub fn count(&self, text: &str) -> Result<usize, Error> {
        self.checked(self.inner.encode_fast(text, false)).map(|tokens| tokens.len())
    }

    /// The ids of the first window of `text`, between its special tokens.
    pub fn sequence(&self, text: &str) -> Result<Vec<u32>, Error> {
        let mut tokens = self.covering_prefix(text)?;
        tokens.truncate(self.window, 0, TruncationDirection::Right);
        tokens.set_overflowing(Vec::new());
        Ok(self.checked(self.inner.post_process(tokens, None, true))?.get_ids().to_vec())
    }

    /// All the tokens of `text`, with their offsets and words, and no special ones.
    pub fn pieces(&self, text: &str) -> Result<Encoding, Error> {
        self.checked(self.inner.encode(text, false))
    }

    /// A whole word's id. In a WordPiece vocabulary, commoner words have lower ones.
    pub fn rank(&self, word: &str) -> Option<u32> {
        self.inner.token_to_id(word)
    }

    pub fn ignores_case(&self) -> Result<bool, Error> {
        Ok(self.sequence("The")? == self.sequence("the")?)
    }

    /// Tokenises a prefix whose first window of tokens is that of the whole text. A cut changes
    /// only the word that it falls in, so the window must end in an earlier word.
    fn covering_prefix(&self, text: &str) -> Result<Encoding, Error> {
        let mut bytes = self.window * PREFIX_BYTES_PER_TOKEN;
        loop {
            let prefix = &text[..text.floor_char_boundary(bytes)];
            let tokens = self.checked(self.inner.encode(prefix, false))?;
            let words = tokens.get_word_ids();
            let covered = words.get(self.window - 1).is_some_and(|word| Some(word) != words.last());
            if covered || prefix.len() == text.len() {
                return Ok(tokens);
            }
            bytes = bytes.saturating_mul(PREFIX_GROWTH);
        }
    }

    fn checked(&self, outcome: tokenizers::Result<Encoding>) -> Result<Encoding, Error> {
        // The library's message may quote the text, which must not reach a log.
        outcome.map_err(|_| Error::malformed(&self.path, "it has no token for unknown text"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::ModelFiles;
    use crate::hub::Hub;
    use crate::local::MINI_LM;

    fn tokenizer(length: usize) -> Tokenizer {
        let folder = Hub::from_environment().unwrap().fetch(&MINI_LM).unwrap();
        Tokenizer::load(&ModelFiles::open(&folder).unwrap().tokenizer, length, 30_522).unwrap()
    }

    #[test]
    fn a_prefix_gives_the_same_ids_as_the_whole_text_wherever_it_is_cut() {
        let tokenizer = tokenizer(8);
        let unknown_word = "xq".repeat(60);
        for tail in
            ["unaffordable electroencephalography", "東京は首都", "e\u{301}té", &unknown_word]
        {
            for gap in 0..200 {
                let text = format!("a b c d{}{tail} and so on, and on", " ".repeat(gap));
                let whole = tokenizer.inner.encode(text.as_str(), false).unwrap();
                let expected = [&[101], &whole.get_ids()[..6], &[102]].concat();
                assert_eq!(tokenizer.sequence(&text).unwrap(), expected, "{text:?}");
            }
        }
    }

    #[test]
    fn a_megabyte_is_not_read_to_its_end() {
        let tokenizer = tokenizer(256);
        for unit in ["some words ", "東京", "a,b;"] {
            let tokens = tokenizer.covering_prefix(&unit.repeat(1_000_000 / unit.len())).unwrap();
            assert!((254..2_000).contains(&tokens.len()), "{} tokens of {unit}", tokens.len());
        }
    }

    #[test]
    fn a_separator_in_the_text_is_only_text() {
        let ids = tokenizer(256).sequence("one [SEP] two").unwrap();
        assert_eq!(ids.iter().position(|&id| id == 102), Some(ids.len() - 1));
    }
}
