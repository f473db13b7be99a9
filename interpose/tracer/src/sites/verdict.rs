//! Decides from a stack whether the program made a call, and which frames are its site.

use rankscope_calls::{Class, FUNCTIONS, Function};

use super::catalogue::Place;
use super::module::Part;
use crate::linking::exports::Entrance;

/// The frames of the site, innermost first; `None` for a call that is not the program's.
pub fn site_frames(stack: &[Place], entrance: Entrance, nested: bool) -> Option<&[Place]> {
    let called = entrance.function();
    let function = |id: u16| &FUNCTIONS[usize::from(id)];
    let bindings = stack.iter().take_while(|place| place.part == Part::Binding).count();
    let bound = stack[..bindings].iter().rev().find_map(|place| place.wraps);
    if bound.is_some_and(|bound| bound != entrance.id && is_helper(called, function(bound))) {
        return None;
    }
    let mut stack = &stack[bindings..];
    let Some(first) = stack.first() else { return Some(stack) };
    // Inside a call, only a callback of the program's is the program.
    let by_public_name = bindings > 0 || !entrance.profiling;
    match first.part {
        // A callback that ends in a jump to MPI leaves only MPI's own frame.
        Part::Mpi => return (by_public_name && !first.calls_by_name).then_some(&[]),
        Part::Tool if nested => return None,
        _ if nested && !by_public_name => return None,
        _ => {}
    }
    // A tool that comes before the tracer calls it from its wrappers, for the program or for itself.
    let in_tool = stack
        .iter()
        .take_while(|place| matches!(place.part, Part::Tool | Part::ProgramWithTool))
        .count();
    if let Some(outermost) = stack[..in_tool].iter().rposition(|place| place.wraps.is_some()) {
        if !stack[outermost]
            .wraps
            .is_some_and(|wrapped| wrapped == entrance.id || stands_for(called, function(wrapped)))
        {
            return None;
        }
        stack = &stack[outermost + 1..];
        stack = &stack[stack.iter().take_while(|place| place.part == Part::Binding).count()..];
    }
    Some(stack)
}

/// Bindings ask for sizes, and build datatypes for array sections.
fn is_helper(called: &Function, bound: &Function) -> bool {
    let is_local = |function: &Function| {
        matches!(function.class, Class::Local | Class::FreeType | Class::Query)
    };
    // An old name, such as `MPI_TYPE_STRUCT`, is bound to its replacement.
    let replaces = called.class == Class::Local && bound.name.starts_with("MPI_Type_");
    is_local(called) && !replaces
}

/// A tool may start MPI its own way, or turn a send into a nonblocking one and a wait.
fn stands_for(called: &Function, wrapped: &Function) -> bool {
    (called.class == Class::Init && wrapped.class == Class::Init)
        || (called.is_point_to_point() && wrapped.is_point_to_point())
}

/// The function behind a name such as `mpi_send_`, `ompi_send_f` or `pmpir_send_f08ts_large_`.
pub fn function_of_binding(symbol: &str) -> Option<u16> {
    let symbol = symbol.to_ascii_lowercase();
    let name = symbol.split_once('_')?.1.trim_end_matches('_');
    let name = ["_large", "_f08ts", "_f08", "_cdesc", "_f", "_c"]
        .iter()
        .fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name));
    FUNCTIONS
        .iter()
        .position(|function| function.name["MPI_".len()..].eq_ignore_ascii_case(name))
        .map(|id| id as u16)
}
