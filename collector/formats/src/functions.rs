//! MPI's functions by name, however a tracer spells them.

use std::sync::LazyLock;

use rankscope_calls::{Class, FUNCTIONS, Function, Mode, Role};
use rankscope_trace::Label;
use rankscope_trace::rows::SendMode;
use rustc_hash::FxHashMap;

/// The start of the name of a function that the file has only a number for.
pub const UNNAMED_CALL: &str = "MPI call ";

static BY_LOWER_CASE: LazyLock<FxHashMap<String, &Function>> =
    LazyLock::new(|| FUNCTIONS.iter().map(|it| (it.name.to_lowercase(), it)).collect());

#[derive(Clone, Copy)]
pub struct Named {
    /// The C name, where it is known.
    pub name: Label,
    pub known: Option<&'static Function>,
}

impl Named {
    /// Also takes `mpi_send_`, `MPI_Send()` and `MPI_Send_c`.
    pub fn new(spelt: &str) -> Self {
        let plain = spelt.trim_end_matches("()").trim_end_matches('_').to_lowercase();
        let find = |name: &str| BY_LOWER_CASE.get(name).copied();
        let known = find(&plain).or_else(|| find(plain.strip_suffix("_c")?));
        Self { name: known.map_or(spelt, |it| it.name).into(), known }
    }

    pub fn class(self) -> Option<Class> {
        Some(self.known?.class)
    }

    /// A later call completes what it begins.
    pub fn is_nonblocking(self) -> bool {
        self.known.is_some_and(|it| it.has(Role::NewRequest) || it.class == Class::Start)
    }

    pub fn is_collective(self) -> bool {
        self.known.is_some_and(|it| it.is_collective() && !it.has(Role::NewPlan))
    }

    pub fn send_mode(self) -> SendMode {
        match self.class() {
            Some(Class::Send(Mode::Synchronous)) => SendMode::Synchronous,
            Some(Class::Send(Mode::Buffered)) => SendMode::Buffered,
            Some(Class::Send(Mode::Ready)) => SendMode::Ready,
            _ => SendMode::Standard,
        }
    }
}

/// Saves spelling out each row's function again.
#[derive(Default)]
pub struct Dictionary(FxHashMap<Label, Named>);

impl Dictionary {
    pub fn get(&mut self, name: Label) -> Named {
        *self.0.entry(name).or_insert_with(|| Named::new(&name))
    }
}
