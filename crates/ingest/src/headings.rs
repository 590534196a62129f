//! A chunk's heading path on one line, as LightRAG 1.5.7 shows it in `content_headings`.

use std::sync::LazyLock;

use regex::Regex;

const ARROW: &str = " → ";
/// A longer level is cut.
pub(crate) const MAX_LEVEL_CHARS: usize = 80;
const MAX_PATH_TOKENS: usize = 256;

/// Joins `levels`, outermost first. A path too long for LightRAG loses its middle, then its end.
pub(crate) fn render(levels: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let levels = levels.into_iter().map(|level| shortened(tidy(level.as_ref())));
    let levels: Vec<String> = levels.filter(|level| !level.is_empty()).collect();
    let path = levels.join(ARROW);
    match levels.as_slice() {
        _ if fits(&path) => path,
        [first, _, .., last] => cut_to_fit([first, "…", last].join(ARROW)),
        _ => cut_to_fit(path),
    }
}

/// One line of visible text, with no arrow that could pass for another level.
fn tidy(level: &str) -> String {
    static INVISIBLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{Cc}\p{Cf}--[\t-\r]]").expect("a valid pattern"));
    let visible = INVISIBLE.replace_all(level, "").replace('→', " ");
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn shortened(level: String) -> String {
    if level.chars().count() <= MAX_LEVEL_CHARS {
        return level;
    }
    elided(&level.chars().take(MAX_LEVEL_CHARS - 1).collect::<String>())
}

fn elided(start: &str) -> String {
    format!("{}…", start.trim_end())
}

fn fits(path: &str) -> bool {
    // A token is at least a byte, so ordinary paths never load the tokeniser.
    path.len() <= MAX_PATH_TOKENS || bpe_openai::o200k_base().count(path) <= MAX_PATH_TOKENS
}

fn cut_to_fit(path: String) -> String {
    if fits(&path) {
        return path;
    }
    let tokeniser = bpe_openai::o200k_base();
    let tokens = tokeniser.encode(&path);
    let starts =
        (0..MAX_PATH_TOKENS).rev().map(|kept| tokeniser.bpe.decode_tokens(&tokens[..kept]));
    let mut candidates = starts.map(|start| elided(&String::from_utf8_lossy(&start)));
    candidates.find(|candidate| fits(candidate)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_tidied_and_empty_ones_dropped() {
        let levels = ["  Part\u{200b} one\t→ two ", "\u{feff}", "第一\u{3000}章\u{1c}"];
        assert_eq!(render(levels), "Part one two → 第一 章");
    }

    #[test]
    fn a_level_keeps_eighty_characters() {
        assert_eq!(render(["é".repeat(80)]), "é".repeat(80));
        assert_eq!(render(["é".repeat(78) + " ab"]), "é".repeat(78) + "…");
    }

    #[test]
    fn a_deep_path_keeps_its_ends() {
        assert_eq!(
            render((0..200).map(|level| format!("Level {level}"))),
            "Level 0 → … → Level 199"
        );
    }

    #[test]
    fn a_dense_path_is_cut_to_the_token_limit() {
        let path = render(["𒀀".repeat(80), "end".to_owned()]);
        assert!(path.starts_with('𒀀') && path.ends_with('…'));
        assert!((250..=MAX_PATH_TOKENS).contains(&bpe_openai::o200k_base().count(&path)));
    }
}
