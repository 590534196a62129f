//! Puts a page's glyphs together as words, lines and paragraphs, in the order that they are drawn.
//! Distances are measured along the text and in its size, so that turned pages read the same.

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};
use unicode_normalization::UnicodeNormalization;

/// Kerning is narrower than this, and the tightest space is wider.
const WORD_GAP: f64 = 0.12;
const CELL_GAP: f64 = 2.0;
/// A superscript rises less than this.
const LINE_STEP: f64 = 0.6;
/// Even double-spaced lines are closer than this.
const PARAGRAPH_STEP: f64 = 2.6;

#[derive(Default)]
pub(super) struct Layout {
    lines: Vec<Line>,
    /// Where the last glyph ended, and its size.
    pen: Option<([f64; 2], f64)>,
}

struct Line {
    text: String,
    /// How far it lies below the line before. At the top of a new column it is negative.
    step: f64,
    size: f64,
}

impl Layout {
    pub fn into_text(mut self) -> String {
        // A line of spaces only widens the step to the next.
        let mut passed = 0.0;
        self.lines.retain_mut(|line| {
            let is_blank = line.text.trim().is_empty();
            line.step += passed;
            passed = if is_blank { line.step } else { 0.0 };
            !is_blank
        });
        let mut steps: Vec<_> =
            self.lines.iter().map(|line| line.step).filter(|&step| step > 0.0).collect();
        steps.sort_by(f64::total_cmp);
        let usual_step = steps.get(steps.len() / 3).copied().unwrap_or_default();
        let page: String = self.lines.iter().flat_map(|line| [&line.text, "\n"]).collect();

        let (mut text, mut last_size) = (String::new(), 0.0);
        for Line { text: line, step, size } in &self.lines {
            let line = line.trim();
            let goes_on = line.starts_with(char::is_lowercase);
            let is_apart = !(0.0..PARAGRAPH_STEP.min(1.25 * usual_step)).contains(step)
                || (size - last_size).abs() > 0.15 * size;
            if goes_on && let Some(start) = broken_word(&text) {
                let end = line.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
                if !is_compound(start, end, &page) {
                    text.pop();
                }
            } else if !text.is_empty() {
                text += if is_apart && !goes_on { "\n\n" } else { "\n" };
            }
            text += line;
            last_size = *size;
        }
        text.replace('\u{ad}', "-")
    }
}

/// Whether the hyphen at a line's end belongs to the word. With no dictionary, the page must
/// tell: it may spell the word either way elsewhere, or use a part as a word.
fn is_compound(start: &str, end: &str, page: &str) -> bool {
    let uses =
        |word: &str| page.split(|c: char| !c.is_alphabetic()).filter(|it| *it == word).count();
    let stands_alone = |part: &str| part.chars().count() > 3 && uses(part) > 1;
    start.chars().count() == 1
        || start.contains(['-', '/', '@'])
        || page.contains(&format!("{start}-{end}"))
        || uses(&format!("{start}{end}")) == 0 && stands_alone(start)
}

/// The start of the word that `text` ends within.
fn broken_word(text: &str) -> Option<&str> {
    let start = text.strip_suffix(['-', '\u{ad}'])?.rsplit([' ', '\t', '\n', '(']).next()?;
    start.ends_with(char::is_lowercase).then_some(start)
}

impl OutputDev for Layout {
    fn output_character(
        &mut self,
        matrix: &Transform,
        width: f64,
        spacing: f64,
        font_size: f64,
        glyph: &str,
    ) -> Result<(), OutputError> {
        let (at, scale) = ([matrix.m31, matrix.m32], matrix.m11.hypot(matrix.m12));
        let along = [matrix.m11 / scale, matrix.m12 / scale];
        let height = matrix.m21.hypot(matrix.m22);
        let (up, size) = ([matrix.m21 / height, matrix.m22 / height], (font_size * height).abs());
        let (gap, step) = self.pen.map_or((0.0, -PARAGRAPH_STEP), |(end, last_size)| {
            let moved = [at[0] - end[0], at[1] - end[1]].map(|it| it / size.max(last_size));
            // Slanted type leans its upward axis, so only its sign is taken from that.
            let handedness = (along[0] * up[1] - along[1] * up[0]).signum();
            (
                moved[0] * along[0] + moved[1] * along[1],
                handedness * (moved[0] * along[1] - moved[1] * along[0]),
            )
        });
        if self.lines.is_empty() || step.abs() > LINE_STEP {
            self.lines.push(Line { text: String::new(), step, size });
        }
        let line = &mut self.lines.last_mut().expect("one was just added").text;
        if !line.ends_with(char::is_whitespace) && !glyph.starts_with(char::is_whitespace) {
            line.extend((gap.abs() > CELL_GAP).then_some('\t').or((gap > WORD_GAP).then_some(' ')));
        }
        for c in glyph.chars() {
            match c {
                '\u{fb00}'..='\u{fb06}' => line.extend(c.nfkc()),
                c if c.is_whitespace() => line.extend((!line.ends_with(' ')).then_some(' ')),
                c => line.extend((!c.is_control()).then_some(c)),
            }
        }
        // Wide letter spacing stands for a space, and narrow spacing is part of the glyph.
        let tracking = if spacing > 2.0 * WORD_GAP * font_size { 0.0 } else { spacing };
        let advance = (width * font_size + tracking) * scale;
        self.pen = Some(([at[0] + along[0] * advance, at[1] + along[1] * advance], size));
        Ok(())
    }

    fn begin_page(
        &mut self,
        _: u32,
        _: &MediaBox,
        _: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
