//! Programs pass a long list of requests again and again, while one after the other completes.
//! The log has only what changed.

use rankscope_guest::os::shielded;
use rankscope_rawlog::event::Arguments;

/// Shorter lists are logged in full.
pub const LONG_LIST: usize = 33;

#[derive(Default)]
struct List {
    /// Of the program's array.
    address: usize,
    last_use: u64,
    handles: Vec<u64>,
}

#[derive(Default)]
pub struct RequestLists {
    lists: [List; 8],
    uses: u64,
    removed: Vec<u64>,
    added: Vec<u64>,
}

impl RequestLists {
    #[inline(never)]
    pub fn change_to(&mut self, address: usize, handles: &[u64]) -> Arguments<'_> {
        let Self { lists, uses, removed, added } = self;
        let preference =
            |&number: &usize| (lists[number].address != address, lists[number].last_use);
        let number = (0..lists.len()).min_by_key(preference).unwrap_or(0);
        let list = &mut lists[number];
        *uses += 1;
        (list.address, list.last_use) = (address, *uses);
        removed.clear();
        added.clear();
        if list.handles != handles {
            // Without their common end, so that taking one out of the middle shifts nothing.
            let ends = list.handles.iter().rev().zip(handles.iter().rev());
            let common = ends.take_while(|(old, new)| old == new).count();
            let (old, new) =
                (&list.handles[..list.handles.len() - common], &handles[..handles.len() - common]);
            for place in 0..old.len().max(new.len()) {
                let [old, new] =
                    [old, new].map(|list| list.get(place).copied().filter(|&handle| handle != 0));
                if old != new {
                    removed.extend(old);
                    added.extend(new);
                }
            }
            if !removed.is_empty() && !added.is_empty() {
                shielded(|| drop_moved(removed, added));
            }
            handles.clone_into(&mut list.handles);
        }
        let length = handles.iter().filter(|&&handle| handle != 0).count() as u64;
        Arguments::ChangedList { number: number as u32, length, removed, added }
    }

    /// Whether the last list differed from the one before.
    pub fn has_changed(&self) -> bool {
        !self.removed.is_empty() || !self.added.is_empty()
    }
}

/// A handle that is in both has only changed its place.
fn drop_moved(removed: &mut Vec<u64>, added: &mut Vec<u64>) {
    removed.sort_unstable();
    added.sort_unstable();
    let mut candidates = std::mem::take(removed).into_iter().peekable();
    added.retain(|&handle| {
        removed.extend(std::iter::from_fn(|| candidates.next_if(|&old| old < handle)));
        candidates.next_if_eq(&handle).is_none()
    });
    removed.extend(candidates);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(
        lists: &mut RequestLists,
        address: usize,
        handles: &[u64],
    ) -> (u32, u64, Vec<u64>, Vec<u64>) {
        let Arguments::ChangedList { number, length, removed, added } =
            lists.change_to(address, handles)
        else {
            panic!()
        };
        (number, length, removed.to_vec(), added.to_vec())
    }

    #[test]
    fn only_what_changed_is_logged() {
        let lists = &mut RequestLists::default();
        assert_eq!(change(lists, 64, &[5, 6, 7, 8]), (0, 4, vec![], vec![5, 6, 7, 8]));
        assert_eq!(change(lists, 64, &[5, 0, 7, 8]), (0, 3, vec![6], vec![]));
        assert_eq!(change(lists, 64, &[8, 7, 9]), (0, 3, vec![5], vec![9]));
        assert!(lists.has_changed());
        assert_eq!(change(lists, 64, &[9, 8, 7]), (0, 3, vec![], vec![]));
        assert!(!lists.has_changed());
    }

    #[test]
    fn a_ninth_list_replaces_the_one_used_longest_ago() {
        let lists = &mut RequestLists::default();
        for array in (1..=8).chain([1]) {
            assert_eq!(change(lists, array * 64, &[array as u64]).0, array as u32 - 1);
        }
        assert_eq!(change(lists, 9 * 64, &[9]), (1, 1, vec![2], vec![9]));
    }
}
