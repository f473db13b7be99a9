//! The long lists of requests, of which the log has only the changes.

use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
pub struct List {
    /// How often each handle is in it.
    handles: FxHashMap<u64, u64>,
    /// As the tracer counted.
    length: u64,
    /// The last call that took it, if that completed nothing.
    pub awaited_by: Option<u64>,
}

impl List {
    pub fn change(&mut self, length: u64, removed: &[u64], added: &[u64]) {
        for handle in removed {
            match self.handles.get_mut(handle) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.handles.remove(handle)),
            }
        }
        added.iter().for_each(|&handle| *self.handles.entry(handle).or_default() += 1);
        self.length = length;
    }

    /// Tells whether a handle is in it. If some changes were lost, any may be.
    pub fn membership(&self) -> impl Fn(u64) -> bool {
        let is_known = self.handles.values().sum::<u64>() == self.length;
        move |handle| !is_known || self.handles.contains_key(&handle)
    }
}
