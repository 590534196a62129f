//! When two spellings are one extracted entity.

use unicode_normalization::UnicodeNormalization;

/// What is left of a name without its case, its choice of encoding and a closing possessive.
pub fn fold(name: &str) -> String {
    // Upper case first joins what lower case alone would not, such as ß and ss.
    let mut folded = if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        name.nfkc()
            .collect::<String>()
            .to_uppercase()
            .to_lowercase()
            .nfc()
            .collect::<String>()
            .replace('’', "'")
    };
    let bare = folded.strip_suffix("'s").or_else(|| folded.strip_suffix('\'')).unwrap_or(&folded);
    folded.truncate(bare.len());
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_encoding_and_possessives_fold_and_accents_do_not() {
        for spelling in ["Zoë Strauß", "ZOE\u{308} STRAUSS", "zoë strauss’s", "Ｚｏë Strauss'"]
        {
            assert_eq!(fold(spelling), "zoë strauss");
        }
        assert_ne!(fold("Zoe Strauss"), "zoë strauss");
    }
}
