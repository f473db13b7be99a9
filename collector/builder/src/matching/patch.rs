//! Changes to a record that is not at hand.

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::codec::Words;

/// What the changes make of a record of zeros and of one of ones. That says all about changes that set
/// fields and flags, which are the only ones allowed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Patch {
    zeros: Words,
    ones: Words,
}

impl Default for Patch {
    fn default() -> Self {
        Self { zeros: [0; _], ones: [u64::MAX; _] }
    }
}

impl Patch {
    pub fn add<T: Pod>(&mut self, change: impl Fn(&mut T)) {
        for words in [&mut self.zeros, &mut self.ones] {
            change(bytemuck::from_bytes_mut(&mut bytemuck::bytes_of_mut(words)[..size_of::<T>()]));
        }
    }

    pub fn apply<T: Pod>(&self, record: &mut T) {
        let words = bytemuck::cast_slice_mut::<T, u64>(std::slice::from_mut(record));
        for (place, word) in words.iter_mut().enumerate() {
            *word = *word & self.ones[place] | self.zeros[place];
        }
    }
}
