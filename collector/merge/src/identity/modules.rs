//! Gives the copies of one build that several processes have loaded one number.

use rankscope_rawlog::definition::Module;
use rankscope_trace::Name;
use rustc_hash::FxHashMap;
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

#[derive(Default)]
pub struct Modules {
    pub numbers: ModuleNumbers,
    /// Each file is read when it is first needed.
    all: Vec<(Module, Option<Symbols>)>,
}

impl Modules {
    /// Returns as [`ModuleNumbers::of_process`].
    pub fn add(&mut self, defined: &Definitions) -> FxHashMap<u32, usize> {
        for module in defined.modules.values() {
            self.numbers.0.entry(identity(module)).or_insert_with(|| {
                self.all.push((module.clone(), None));
                self.all.len() - 1
            });
        }
        self.numbers.of_process(defined)
    }

    pub fn symbols(&mut self, number: usize) -> &Symbols {
        let (module, symbols) = &mut self.all[number];
        symbols.get_or_insert_with(|| Symbols::load(module))
    }

    /// Those that were needed, and have offsets only.
    pub fn unresolved(&self) -> Vec<(Name, Unusable)> {
        self.all.iter().filter_map(|(_, symbols)| symbols.as_ref()?.problem()).collect()
    }
}
