//! The tagger that runs in this process.

use std::ops::Range;

use rayon::prelude::*;

use super::{NameKind, Tag, Tagger, case};
use crate::bert::{Config, Encoder, Task, classifier};
use crate::files::ModelFiles;
use crate::hub::{PinnedFile, PinnedModel};
use crate::product::Product;
use crate::tokenizer::Tokenizer;
use crate::{Error, ModelSource, Precision};

const DISTILBERT_NER: PinnedModel = PinnedModel {
    repository: "dslim/distilbert-NER",
    revision: "dfa2838a127384aabb82ed7719e16dab84c42a2a",
    files: [
        PinnedFile {
            bytes: 926,
            sha256: "50c882556c3e52ce6112a5685c260030118f7a278261f4f3f0020dd9cf533957",
        },
        PinnedFile {
            bytes: 260_803_668,
            sha256: "235ecd699f650ca36513b122d11ce5a80339be1388f06c33c2278368b99914e1",
        },
        PinnedFile {
            bytes: 669_021,
            sha256: "cb26b43c98e8266ae3e99c2a583cf8315d73b33a17e6b20b4df7ff1f22392d34",
        },
    ],
};

/// Such models learn from single sentences, and miss names far into a long sequence.
const WINDOW_TOKENS: usize = 96;
/// Text is tokenised in parts of about this size, which bounds memory and spreads the work.
const PART_BYTES: usize = 4096;
const KINDS: [NameKind; 4] =
    [NameKind::Person, NameKind::Organization, NameKind::Location, NameKind::Other];

/// A token classifier on this machine's processor: by default distilbert-NER, which knows English.
pub struct LocalTagger {
    tokenizer: Tokenizer,
    encoder: Encoder,
    classifier: Box<dyn Product>,
    /// For each of the model's labels but "outside", its kind and whether it begins a name.
    labels: Vec<Option<(NameKind, bool)>>,
    /// The special tokens before and after a sequence.
    frame: [u32; 2],
    files: ModelFiles,
}

/// What the model makes of one word.
struct Verdict {
    span: Range<usize>,
    /// For each of [`KINDS`].
    chances: [f32; 4],
    begins: f32,
}

impl LocalTagger {
    /// Loads a model, downloading it first if it is the default and is not in the cache.
    pub fn load(source: &ModelSource, precision: Precision) -> Result<Self, Error> {
        let parse = |files: &ModelFiles| {
            let config = Config::parse(&files.config, Task::Tags)?;
            let length = config.positions.min(WINDOW_TOKENS + 2);
            let tokenizer = Tokenizer::load(&files.tokenizer, length, config.vocabulary)?;
            Ok((Encoder::load(&config, &files.weights, precision)?, tokenizer, config))
        };
        let (files, (encoder, tokenizer, config)) = DISTILBERT_NER.load(source, parse)?;

        let label =
            |number: usize| config.labels.get(&number.to_string()).and_then(|it| meaning(it));
        let labels: Vec<_> = (0..config.labels.len()).map(label).collect();
        let frame =
            tokenizer.sequence("")?.try_into().ok().filter(|_| labels.iter().any(Option::is_some));
        let frame =
            frame.ok_or(Error::unsupported(&files.config.path, "labels other than names'"))?;
        let classifier = classifier(&config, &files.weights)?;
        Ok(Self { tokenizer, encoder, classifier, labels, frame, files })
    }

    /// A digest of the model's files, in hexadecimal.
    pub fn fingerprint(&self) -> String {
        self.files.fingerprint()
    }

    fn judge_part(&self, text: &str, part: Range<usize>) -> Result<Vec<Verdict>, Error> {
        let cased = case::restored(&text[part.clone()], &|word| self.tokenizer.rank(word));
        let pieces = self.tokenizer.pieces(&punctuated(&cased))?;
        let (ids, offsets, words) = (pieces.get_ids(), pieces.get_offsets(), pieces.get_word_ids());
        // The best place to cut is the end of a sentence, then of a line, then of a word.
        let worth_of_cut = |at: &usize| {
            let (before, gap) = (&cased[..offsets[at - 1].1], offsets[at - 1].1..offsets[*at].0);
            let gap = cased.get(gap).unwrap_or_default();
            let word = before.rsplit(' ').next().unwrap_or_default();
            let is_stop = !gap.is_empty() && word.ends_with(['.', '?', '!']) && word.len() > 4;
            (
                is_stop || gap.contains("\n\n"),
                gap.contains('\n'),
                !gap.is_empty(),
                words[at - 1] != words[*at],
            )
        };
        let (mut windows, mut start, room) = (Vec::new(), 0, self.tokenizer.window());
        while start < ids.len() {
            let cuts = (start + room / 3 + 1..=start + room).filter(|_| start + room < ids.len());
            let end = cuts.max_by_key(worth_of_cut).unwrap_or(ids.len());
            windows.push(std::mem::replace(&mut start, end)..end);
        }

        let judge = |window: Range<usize>| {
            // A window with no capital, such as a run of figures or of Chinese, has no name to find.
            let shown = &cased[offsets[window.start].0..offsets[window.end - 1].1];
            if !shown.contains(char::is_uppercase) {
                return Vec::new();
            }
            let scores = self.scores(&ids[window.clone()]);
            let tokens = Vec::from_iter(window.zip(scores.chunks(self.labels.len()).skip(1)));
            let verdicts = tokens.chunk_by(|a, b| words[a.0] == words[b.0]).map(|word| {
                let span = offsets[word[0].0].0..offsets[word[word.len() - 1].0].1;
                self.verdict(part.start + span.start..part.start + span.end, word[0].1)
            });
            verdicts.collect()
        };
        Ok(windows.into_par_iter().flat_map_iter(judge).collect())
    }

    fn scores(&self, ids: &[u32]) -> Vec<f32> {
        let sequence = [&self.frame[..1], ids, &self.frame[1..]].concat();
        let mut scores = vec![0.0; sequence.len() * self.labels.len()];
        self.classifier.apply(&self.encoder.encode(&self.files.weights, &sequence), &mut scores);
        scores
    }

    /// A word's first token stands for it, as in training.
    fn verdict(&self, span: Range<usize>, scores: &[f32]) -> Verdict {
        let highest = scores.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = scores.iter().map(|score| (score - highest).exp()).sum();
        let mut verdict = Verdict { span, chances: [0.0; 4], begins: 0.0 };
        for (score, label) in scores.iter().zip(&self.labels) {
            if let &Some((kind, begins)) = label {
                let chance = (score - highest).exp() / total;
                verdict.chances[kind as usize] += chance;
                verdict.begins += if begins { chance } else { 0.0 };
            }
        }
        verdict
    }
}

impl Tagger for LocalTagger {
    fn tag(&self, text: &str, least_chance: f32) -> Result<Vec<Tag>, Error> {
        let tag_part = |part| Ok(names(text, &self.judge_part(text, part)?, least_chance));
        let tags: Result<Vec<_>, Error> =
            rayon::scope(|_| parts(text).into_par_iter().map(tag_part).collect());
        Ok(tags?.concat())
    }

    fn is_ordinary(&self, word: &str) -> bool {
        case::is_ordinary(word, &|word| self.tokenizer.rank(word))
    }
}

/// Joins neighbouring words into names, each of the kind that its words make likeliest.
fn names(text: &str, verdicts: &[Verdict], least_chance: f32) -> Vec<Tag> {
    let chance = |verdict: &Verdict| verdict.chances.iter().sum::<f32>();
    let goes_on = |last: &Verdict, next: &Verdict| {
        let gap = &text[last.span.end..next.span.start];
        chance(last).min(chance(next)) >= least_chance
            && !text[next.span.clone()].starts_with(['\n', '\t'])
            && (gap.is_empty()
                || next.begins < chance(next) * 0.75 && gap.matches('\n').count() < 2)
    };
    let name = |words: &[Verdict]| {
        let is_word =
            |verdict: &&Verdict| text[verdict.span.clone()].contains(char::is_alphanumeric);
        let (first, last) = (words.iter().find(is_word)?, words.iter().rfind(is_word)?);
        let support =
            |kind: &NameKind| words.iter().map(|it| it.chances[*kind as usize]).sum::<f32>();
        let kind = KINDS.into_iter().max_by(|a, b| support(a).total_cmp(&support(b)))?;
        (chance(first) >= least_chance)
            .then_some(Tag { span: first.span.start..last.span.end, kind })
    };
    verdicts.chunk_by(goes_on).filter_map(name).collect()
}

/// The model sees no white space, so a tab or a line's end after a word becomes a comma.
fn punctuated(text: &str) -> String {
    let mark = |(at, letter): (usize, char)| {
        let is_break = letter == '\t' || letter == '\n' && !super::is_wrapped(text, at);
        if is_break && text[..at].ends_with(char::is_alphanumeric) { ',' } else { letter }
    };
    text.char_indices().map(mark).collect()
}

fn parts(text: &str) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let [half, full] =
            [PART_BYTES / 2, PART_BYTES].map(|it| text.floor_char_boundary(start + it));
        let after = |mark: &&str| Some(half + text[half..full].rfind(mark)? + mark.len());
        let cut =
            ["\n\n", ".\n", ". ", "\n", " "].iter().find_map(after).filter(|_| full < text.len());
        parts.push(start..cut.unwrap_or(full));
        start = cut.unwrap_or(full);
    }
    parts
}

/// Reads a label such as `B-PER` or `I-ORGANIZATION`.
fn meaning(label: &str) -> Option<(NameKind, bool)> {
    let (place, kind) = label.split_once('-')?;
    let kind = match kind.get(..3)? {
        "PER" => NameKind::Person,
        "ORG" => NameKind::Organization,
        "LOC" | "GPE" => NameKind::Location,
        _ => NameKind::Other,
    };
    Some((kind, place == "B"))
}
