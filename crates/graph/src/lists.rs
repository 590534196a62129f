//! A list for each row, packed end to end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Rows past the end have empty lists.
#[derive(Serialize, Deserialize)]
pub struct Lists<T> {
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), items: Vec::new() }
    }
}

impl<T: Copy + Default> Lists<T> {
    /// Gives each of `rows` rows the items that name it, in the order that they come.
    pub fn grouped(rows: usize, items: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut ends = vec![0; rows];
        items.clone().for_each(|(row, _)| ends[row as usize] += 1);
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end, total);
        }
        let mut packed = vec![T::default(); total as usize];
        for (row, item) in items {
            packed[ends[row as usize] as usize] = item;
            ends[row as usize] += 1;
        }
        Self { ends, items: packed }
    }

    /// Adds the next row's list.
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.ends.push(self.items.len() as u32);
    }

    /// One row's list.
    pub fn get(&self, row: u32) -> &[T] {
        let Some(&end) = self.ends.get(row as usize) else { return &[] };
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.items[start as usize..end as usize]
    }

    /// Each row's list.
    pub fn iter(&self) -> impl Iterator<Item = &[T]> {
        (0..self.ends.len() as u32).map(|row| self.get(row))
    }

    /// Replaces some rows' lists, in one pass over all of them.
    pub fn replace(&mut self, lists: &BTreeMap<u32, Vec<T>>) {
        let Some((&last, _)) = lists.last_key_value() else { return };
        let rows = (last + 1).max(self.ends.len() as u32);
        let added: usize = lists.values().map(Vec::len).sum();
        let mut items = Vec::with_capacity(self.items.len() + added);
        let mut lists = lists.iter().peekable();
        let append = |row| {
            let new = lists.next_if(|&(&next, _)| next == row);
            items.extend_from_slice(new.map_or_else(|| self.get(row), |(_, list)| list));
            items.len() as u32
        };
        *self = Self { ends: (0..rows).map(append).collect(), items };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_order_through_grouping_and_replacement() {
        let mut lists = Lists::grouped(3, [(2, 'a'), (0, 'b'), (2, 'c')].into_iter());
        lists.replace(&[(0, vec![]), (4, vec!['d'])].into());
        let expected: [&[char]; 5] = [&[], &[], &['a', 'c'], &[], &['d']];
        assert!(lists.iter().eq(expected));
    }
}
