//! Finds a function by its name, in a hash table that is filled at compile time.

use crate::{FUNCTIONS, Function};

const SLOTS: usize = 2048;
const EMPTY: u16 = u16::MAX;

static IDS: [u16; SLOTS] = {
    let mut ids = [EMPTY; SLOTS];
    let mut id = 0;
    while id < FUNCTIONS.len() {
        let mut slot = first_slot(FUNCTIONS[id].name);
        while ids[slot] != EMPTY {
            slot = (slot + 1) % SLOTS;
        }
        ids[slot] = id as u16;
        id += 1;
    }
    ids
};

/// The same for either case.
const fn first_slot(name: &str) -> usize {
    let (mut hash, mut rest) = (0usize, name.as_bytes());
    while let [byte, others @ ..] = rest {
        hash = hash.wrapping_mul(31).wrapping_add(byte.to_ascii_lowercase() as usize);
        rest = others;
    }
    hash % SLOTS
}

/// As [`find`], but Fortran's `mpi_send` will do.
pub fn find_ignoring_case(name: &str) -> Option<usize> {
    let ids = (first_slot(name)..).map(|slot| IDS[slot % SLOTS]).take_while(|&id| id != EMPTY);
    ids.map(usize::from).find(|&id| FUNCTIONS[id].name.eq_ignore_ascii_case(name))
}

/// The function's place in [`FUNCTIONS`].
pub fn find(name: &str) -> Option<usize> {
    find_ignoring_case(name).filter(|&id| FUNCTIONS[id].name == name)
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        find(name).map(|id| &FUNCTIONS[id])
    }

    /// `MPI_Bcast` for `MPI_Ibcast` and `MPI_Bcast_init`; itself where there is no such function.
    pub fn blocking_form(&'static self) -> &'static Self {
        let name = match self.name.strip_suffix("_init") {
            _ if self.is_blocking() => return self,
            Some(name) => name.to_owned(),
            None if self.name.contains("_i") => self.name.replacen("_i", "_", 1),
            None => format!("MPI_{}", &self.short_name()[1..]),
        };
        find_ignoring_case(&name).map_or(self, |id| &FUNCTIONS[id])
    }
}
