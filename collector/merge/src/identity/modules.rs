//! Gives the copies of one build that several processes have loaded one number, and looks up addresses in them.

use rankscope_rawlog::definition::Module;
use rankscope_trace::Name;
use rankscope_trace::rows::SiteFrame;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::symbols::{Symbols, Unusable};
use crate::logs::Definitions;

#[derive(Default, Serialize, Deserialize)]
pub struct ModuleNumbers(FxHashMap<Module, usize>);

impl ModuleNumbers {
    /// From the process's number to the trace's.
    pub fn of_process(&self, defined: &Definitions) -> FxHashMap<u32, usize> {
        let number = |module: &Module| Some((module.id, *self.0.get(&identity(module))?));
        defined.modules.values().filter_map(number).collect()
    }
}

fn identity(module: &Module) -> Module {
    // Copies of one build on several hosts differ in their times.
    let modified_s = if module.build_id.is_empty() { module.modified_s } else { 0 };
    Module { id: 0, modified_s, ..module.clone() }
}

/// What lies at a return address.
pub struct Found {
    /// Innermost first.
    pub frames: Vec<SiteFrame>,
    pub is_stub: bool,
}

#[derive(Default)]
pub struct Modules {
    pub numbers: ModuleNumbers,
    /// Those that were needed, and have offsets only.
    pub unresolved: Vec<(Name, Unusable)>,
    all: Vec<Module>,
    found: FxHashMap<(usize, u64), Found>,
}

impl Modules {
    pub fn add(&mut self, defined: &Definitions) {
        for module in defined.modules.values() {
            self.numbers.0.entry(identity(module)).or_insert_with(|| {
                self.all.push(module.clone());
                self.all.len() - 1
            });
        }
    }

    /// Reads the files side by side. An address is a module's number and an offset.
    pub fn look_up(&mut self, addresses: FxHashSet<(usize, u64)>) {
        let mut addresses = Vec::from_iter(addresses);
        addresses.sort_unstable();
        let in_module = |addresses: &[(usize, u64)]| {
            let symbols = Symbols::load(&self.all[addresses[0].0]);
            let find = |&(_, offset): &(usize, u64)| Found {
                frames: symbols.frames(offset),
                is_stub: symbols.is_stub(offset.saturating_sub(1)),
            };
            (Vec::from_iter(addresses.iter().map(find)), symbols.problem())
        };
        let by_module = Vec::from_iter(addresses.chunk_by(|a, b| a.0 == b.0));
        let (found, problems): (Vec<_>, Vec<_>) =
            by_module.into_par_iter().with_max_len(1).map(in_module).unzip();
        self.unresolved.extend(problems.into_iter().flatten());
        self.found.extend(addresses.into_iter().zip(found.into_iter().flatten()));
    }

    /// Nothing for an address that was not looked up.
    pub fn at(&self, module: usize, offset: u64) -> &Found {
        static NOTHING: Found = Found { frames: Vec::new(), is_stub: false };
        self.found.get(&(module, offset)).unwrap_or(&NOTHING)
    }
}
