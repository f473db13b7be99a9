//! MPI's functions by name, however a tracer spells them.

pub use rankscope_builder::Named;
use rankscope_trace::Label;
use rustc_hash::FxHashMap;

/// Saves spelling out each row's function again.
#[derive(Default)]
pub struct Dictionary(FxHashMap<Label, Named>);

impl Dictionary {
    pub fn get(&mut self, name: Label) -> Named {
        *self.0.entry(name).or_insert_with(|| Named::new(&name))
    }
}
