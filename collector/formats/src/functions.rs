//! MPI's functions by name, however a tracer spells them.

pub use rankscope_builder::Named;
use rankscope_trace::Name;
use rustc_hash::FxHashMap;

/// Saves spelling out each row's function again.
#[derive(Default)]
pub struct Dictionary(FxHashMap<Name, Named>);

impl Dictionary {
    pub fn get(&mut self, name: Name) -> Named {
        *self.0.entry(name).or_insert_with(|| Named::new(&name))
    }
}
