//! Lays a vault out on a snapshot's shelves.

use veilrag_crypto::Secret;
use veilrag_graph::{Edge, Table, worst_fetch};
use veilrag_store::Store;
use veilrag_vault::{BlockId, SnapshotWriter, ladder};

use super::{ENDS_BYTES, Ends, Header, Spoke};
use crate::blocks::encode;
use crate::catalog::{Catalog, GRAPH_TABLES, TABLES, TEXT, VECTORS, sources};
use crate::{Error, Vault};

impl Vault {
    pub(super) fn write_snapshot(&self, store: &dyn Store, root: &Secret) -> Result<(), Error> {
        let (catalog, shape, options) = (&self.catalog, self.blocks.shape(), &self.options);
        let (indexes, wiring) = self.reindex_copy()?;
        let advanced = |done, total| options.advance("writing", done, total);
        let mut writer = SnapshotWriter::new(store, root, &advanced);

        // Only what a query can fetch is copied: no body, annex or erased block.
        let mut is_view = vec![false; shape.trees[TEXT].blocks as usize];
        let views = TABLES.into_iter().flat_map(|table| catalog.rows(table)).map(|it| it.1.view());
        views.flatten().for_each(|block| is_view[block as usize] = true);
        for (tree, size) in shape.trees.iter().enumerate() {
            let (mut orams, mut wired) = (self.blocks.lock()?, vec![0; size.block_bytes as usize]);
            writer.blocks(size.blocks.max(shape.reads(tree)), size.block_bytes, |shelve| {
                let mut sink = |block: BlockId, contents: &[u8]| {
                    if tree == VECTORS && wiring.is_live(block) {
                        wired.copy_from_slice(contents);
                        wiring.wire(block, &mut wired);
                        shelve(block, &wired);
                    } else if tree == TEXT && is_view.get(block as usize) == Some(&true) {
                        shelve(block, contents);
                    }
                };
                orams.sweep(tree, &mut sink, &options.progress("reading"))
            })?;
        }

        let (limits, [entities, relations]) =
            (catalog.settings.limits, GRAPH_TABLES.map(|table| catalog.stored[table].len() as u32));
        writer.blocks(relations.max(limits.top_k), ENDS_BYTES, |shelve| {
            for (row, _) in catalog.rows(Table::Relations) {
                let Edge { ends, weight, .. } = catalog.edge(row);
                shelve(row, &encode::<Ends>(&(ends, weight)));
            }
            Ok(())
        })?;
        writer
            .lists(limits.top_k, (0..entities).map(|it| encode(&spokes(catalog, it))).collect())?;
        let most_records = most_records(catalog);
        let of_table = |table: Table| {
            let rows = 0..catalog.stored[table].len() as u32;
            rows.map(move |row| encode(&sources(catalog.links[table].get(row))))
        };
        writer.lists(most_records, GRAPH_TABLES.into_iter().flat_map(of_table).collect())?;

        let degrees = (0..entities).map(|it| catalog.adjacency.get(it).len() as u32).collect();
        let header = Header { shape, degrees, most_records };
        Ok(writer.finish(encode(&(header, catalog.without_graph(indexes))))?)
    }
}

fn spokes(catalog: &Catalog, entity: u32) -> Vec<Spoke> {
    let spoke = |Edge { relation, ends, weight }| {
        let is_first = ends[0] != entity;
        let other = 2 * u64::from(ends[usize::from(!is_first)]) + u64::from(is_first);
        Spoke { relation, other, weight }
    };
    catalog.edges_of(entity).map(spoke).collect()
}

fn most_records(catalog: &Catalog) -> u32 {
    let limits = &catalog.settings.limits;
    let most = |table, count, budget| {
        worst_fetch(catalog.rows(table).map(|(_, stored)| (stored.cost, 1)), count, budget)
    };
    let most = most(Table::Entities, limits.most_entities(), limits.max_entity_tokens)
        + most(Table::Relations, limits.most_relations(), limits.max_relation_tokens);
    ladder(most.into()) as u32
}
