//! An entity or a relation while it is being changed.

use rustc_hash::FxHashSet;
use veilrag_graph::{
    EntityId, Fragment, Origin, RecordText, SHOWN_FRAGMENTS, Subject, Vector, sort_imported,
};

use crate::blocks::unpack;
use crate::catalog::{Link, Stored, TEXT_BLOCK_BYTES, Tiers, chunks};

pub(crate) struct Draft {
    pub(crate) subject: Subject,
    /// A relation's.
    pub(crate) ends: [EntityId; 2],
    /// Fragments that were imported or written by hand. The record's own body keeps them.
    pub(super) imported: Vec<Fragment>,
    /// Its extracted fragments, which lie with their chunks, in link order.
    pub(super) extracted: Vec<Link>,
    /// Its view, if the vault has it.
    pub(super) stored: Option<Box<RecordText>>,
    /// One that came with its only fragment.
    pub(super) vector: Option<Vector>,
    pub(super) imported_changed: bool,
    /// Store its text again even if that is the same, as when the limits change.
    pub(super) rewrite: bool,
}

impl Draft {
    pub(super) fn new(subject: Subject, ends: [EntityId; 2]) -> Self {
        Self {
            subject,
            ends,
            imported: Vec::new(),
            extracted: Vec::new(),
            stored: None,
            vector: None,
            imported_changed: false,
            rewrite: false,
        }
    }

    /// From a row's text blocks. A lone imported fragment needs no body: its view says it all.
    pub(super) fn decode(stored: Stored, ends: [EntityId; 2], links: &[Link], text: &[u8]) -> Self {
        let (view, body) = text.split_at(stored.view().len() * TEXT_BLOCK_BYTES);
        let (view, tiers): (RecordText, _) = (unpack(view), Tiers::of(links));
        let imported = match (body, tiers.extracted) {
            ([], []) => vec![whole(view.clone(), links)],
            ([], _) => Vec::new(),
            _ => unpack(body),
        };
        let subject = view.subject.clone();
        let extracted = tiers.extracted.to_vec();
        Self { imported, extracted, stored: Some(Box::new(view)), ..Self::new(subject, ends) }
    }

    /// Whether no source is left.
    pub(super) fn is_gone(&self) -> bool {
        self.imported.is_empty() && self.extracted.is_empty()
    }

    pub(super) fn delete(&mut self) {
        self.imported.clear();
        self.extracted.clear();
    }

    /// Takes on a fragment beside those that it has.
    pub(super) fn adopt(&mut self, fragment: Fragment) {
        self.imported.push(fragment);
        sort_imported(&mut self.imported);
        self.imported_changed = true;
    }

    /// The extracted fragments that shape its text.
    pub(super) fn shown(&self) -> &[Link] {
        shown(&self.extracted)
    }

    /// Whether its text may differ from the one stored with `stored_links`.
    pub(super) fn is_retold(&self, stored_links: &[Link]) -> bool {
        self.imported_changed || self.shown() != shown(Tiers::of(stored_links).extracted)
    }

    pub(super) fn links(&self) -> Vec<Link> {
        // A chunk is linked once, and as an extracted source if it is one.
        let may_repeat = self.imported.len() + usize::from(!self.extracted.is_empty()) > 1;
        let mut seen: FxHashSet<_> =
            self.extracted.iter().filter(|_| may_repeat).map(|link| link.chunk()).collect();
        let mut is_new = |chunk: &&u32| !may_repeat || seen.insert(**chunk);
        let cited = self.imported.iter().flat_map(|fragment| &fragment.sources);
        let further = self.imported.iter().flat_map(|fragment| &fragment.further_sources);
        let mut links: Vec<_> =
            cited.filter(&mut is_new).map(|&chunk| Link::imported(chunk)).collect();
        links.extend(&self.extracted);
        links.extend(further.filter(is_new).map(|&chunk| Link::further(chunk)));
        links
    }
}

/// One fragment that says all of `text` and has all of `links` as its sources.
pub(super) fn whole(text: RecordText, links: &[Link]) -> Fragment {
    let tiers = Tiers::of(links);
    let (cited, further) = links.split_at(tiers.cited());
    let extracted =
        if let Subject::Relation(..) = text.subject { tiers.extracted.len() } else { 0 };
    Fragment {
        origin: Origin::Imported,
        sources: chunks(cited),
        further_sources: chunks(further),
        label: text.label,
        description: text.description,
        weight: text.imported_weight + extracted as f64,
        salience: 0,
        created_at: text.created_at,
    }
}

fn shown(extracted: &[Link]) -> &[Link] {
    &extracted[..extracted.len().min(SHOWN_FRAGMENTS)]
}
