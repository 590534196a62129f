//! Changes to the graph by hand.
//!
//! A record that is edited or merged becomes one fragment that cites all the sources it had. So
//! erasing any of them takes the edit too, since the edit may repeat what that source said.

use std::collections::BTreeMap;

use veilrag_graph::{ChunkId, EntityId, Fragment, Origin, Subject, Table, UNKNOWN_TYPE};

use super::{Draft, Edit};
use crate::{Error, RecordFields};

impl Edit<'_> {
    pub(crate) fn create(
        &mut self,
        subject: &Subject,
        fields: &RecordFields,
        sources: Vec<ChunkId>,
    ) -> Result<(), Error> {
        let (table, ends, found) = self.locate(subject)?;
        if found.is_some() {
            let (kind, name) = describe(subject);
            return Err(Error::Conflict { kind, name, mend: "edit that one" });
        }
        let is_entity = table == Table::Entities;
        let mut fragment = Fragment {
            origin: Origin::Imported,
            sources,
            further_sources: Vec::new(),
            label: if is_entity { UNKNOWN_TYPE } else { "" }.to_owned(),
            description: String::new(),
            weight: if is_entity { 0.0 } else { 1.0 },
            salience: 0,
            created_at: None,
        };
        fields.apply_to(&mut fragment);
        let row = self.new_draft(table, subject.clone(), ends);
        self.draft(table, row).adopt(fragment);
        Ok(())
    }

    pub(crate) fn change(&mut self, subject: &Subject, fields: &RecordFields) -> Result<(), Error> {
        let (table, row) = self.require(subject)?;
        let mut fields = fields.clone();
        for mut fragment in self.take_whole(&[(table, row)])?.remove(0) {
            fields.apply_to(&mut fragment);
            self.draft(table, row).adopt(fragment);
            // The first fragment says it all, so the others add nothing to what was given.
            fields.description = fields.description.map(|_| String::new());
            fields.weight = fields.weight.map(|_| 0.0);
        }
        Ok(())
    }

    pub(crate) fn delete(&mut self, subject: &Subject) -> Result<(), Error> {
        let (table, row) = self.require(subject)?;
        self.load([(table, row)])?;
        self.draft(table, row).delete();
        Ok(())
    }

    pub(crate) fn delete_all(&mut self) -> Result<(), Error> {
        let rows = Vec::from_iter(self.catalog().rows(Table::Entities).map(|(row, _)| row));
        self.load(rows.iter().map(|&row| (Table::Entities, row)))?;
        rows.into_iter().for_each(|row| self.draft(Table::Entities, row).delete());
        Ok(())
    }

    /// Moves the entities `names` and their relations to `target`, which need not exist yet.
    pub(crate) fn merge(&mut self, names: &[&str], target: &str) -> Result<(), Error> {
        let mut rows = Vec::new();
        for &name in names {
            let row = self.require(&Subject::Entity(name.to_owned()))?;
            rows.extend((name != target).then_some(row));
        }
        let merged: Vec<EntityId> = rows.iter().map(|&(_, row)| row).collect();
        let edges = merged.iter().flat_map(|&row| self.catalog().adjacency.get(row));
        rows.extend(edges.map(|&row| (Table::Relations, row)));
        rows.sort_unstable();
        rows.dedup();
        let fragments = self.take_whole(&rows)?;

        let subject = Subject::Entity(target.to_owned());
        let (_, ends, found) = self.locate(&subject)?;
        let target_row = found.unwrap_or_else(|| self.new_draft(Table::Entities, subject, ends));
        let mut to_other = BTreeMap::new();
        let mut moves = Vec::new();
        for ((table, row), fragments) in rows.into_iter().zip(fragments) {
            let Draft { subject: Subject::Relation(a, b), ends, .. } = &self.drafts[table][&row]
            else {
                moves.push((table, target_row, fragments));
                continue;
            };
            // A relation among the merged entities would be a loop, and is dropped.
            let is_other = |(_, end): &(_, _)| *end != target_row && !merged.contains(end);
            let other = [(a, ends[0]), (b, ends[1])].into_iter().find(is_other);
            let Some((name, other)) = other.map(|(name, row)| (name.clone(), row)) else {
                continue;
            };
            let ends = if target < &*name { [target_row, other] } else { [other, target_row] };
            let row = *to_other.entry(other).or_insert_with(|| {
                let found = self.find_relation(ends);
                found.unwrap_or_else(|| {
                    self.new_draft(table, Subject::relation(target, &name), ends)
                })
            });
            moves.push((table, row, fragments));
        }
        self.load(moves.iter().map(|&(table, row, _)| (table, row)))?;
        for (table, row, fragments) in moves {
            fragments.into_iter().for_each(|fragment| self.draft(table, row).adopt(fragment));
        }
        Ok(())
    }

    /// Empties each record. Returns what its sources said as one fragment, and then the fragments
    /// that have no source, which no erasure may take.
    fn take_whole(&mut self, rows: &[(Table, u32)]) -> Result<Vec<Vec<Fragment>>, Error> {
        self.load(rows.iter().copied())?;
        self.load_shown(|_, _, _, _| true)?;
        let take = |&(table, row): &(Table, u32)| {
            let draft = self.draft(table, row);
            let unsourced: Vec<_> =
                draft.imported.extract_if(.., |own| own.sources.is_empty()).collect();
            let sourced = (!draft.is_gone()).then(|| self.flattened(table, row));
            self.draft(table, row).delete();
            sourced.into_iter().chain(unsourced).collect()
        };
        Ok(rows.iter().map(take).collect())
    }

    fn new_draft(&mut self, table: Table, subject: Subject, ends: [EntityId; 2]) -> u32 {
        let row = self.new_row(table);
        self.drafts[table].insert(row, Draft::new(subject, ends));
        row
    }

    pub(crate) fn require(&self, subject: &Subject) -> Result<(Table, u32), Error> {
        let (table, _, found) = self.locate(subject)?;
        let (kind, name) = describe(subject);
        Ok((table, found.ok_or(Error::NotFound { kind, name })?))
    }

    /// A subject's table, its ends if it is a relation, and its row if the vault has it.
    fn locate(&self, subject: &Subject) -> Result<(Table, [EntityId; 2], Option<u32>), Error> {
        match subject {
            Subject::Entity(name) => {
                Ok((Table::Entities, [0; 2], self.find_entities([(&**name, false)].into_iter())[0]))
            }
            Subject::Relation(source, target) => {
                let end = |name: &String| self.require(&Subject::Entity(name.clone()));
                let ends = [end(source)?.1, end(target)?.1];
                Ok((Table::Relations, ends, self.find_relation(ends)))
            }
        }
    }
}

fn describe(subject: &Subject) -> (&'static str, String) {
    match subject {
        Subject::Entity(name) => ("entity", name.clone()),
        Subject::Relation(source, target) => ("relation", format!("{source} – {target}")),
    }
}
