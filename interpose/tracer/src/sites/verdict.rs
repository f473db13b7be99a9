//! Decides from a stack whether the program made a call, and which frames are its site.

use rankscope_calls::{Class, Detail, FUNCTIONS, Function, find_ignoring_case};
use rankscope_guest::mpi::Entrance;
use rankscope_guest::unwind::Layout;

use super::module::Part;

/// What is known about a return address.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub part: Part,
    pub layout: Layout,
    /// 0 for code outside any module.
    pub module: u32,
    pub offset: usize,
    /// The MPI function that the enclosing function wraps or binds.
    pub wraps: Option<u16>,
    pub calls_by_name: bool,
}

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
    let is_tool = |place: &&Place| matches!(place.part, Part::Tool | Part::ProgramWithTool);
    let in_tool = stack.iter().take_while(is_tool).count();
    if let Some(outermost) = stack[..in_tool].iter().rposition(|place| place.wraps.is_some()) {
        let wrapped = stack[outermost].wraps?;
        (wrapped == entrance.id || stands_for(called, function(wrapped))).then_some(())?;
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
    let replaces = called.class == Class::Local && bound.detail == Detail::Datatype;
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
    find_ignoring_case(&format!("MPI_{name}")).map(|id| id as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(name: &str) -> u16 {
        rankscope_calls::find(name).unwrap() as u16
    }

    /// How many frames make the site of a call of `P<name>`.
    fn verdict(name: &str, stack: &[(Part, Option<&str>)], nested: bool) -> Option<usize> {
        let place = |&(part, wraps): &(_, Option<_>)| Place {
            part,
            wraps: wraps.map(id),
            ..Place::default()
        };
        let entrance = Entrance { id: id(name), large: false, profiling: true };
        site_frames(&Vec::from_iter(stack.iter().map(place)), entrance, nested).map(<[_]>::len)
    }

    const PROGRAM: (Part, Option<&str>) = (Part::Program, None);

    #[test]
    fn a_binding_calls_for_the_program_but_its_helpers_do_not() {
        let send = [(Part::Binding, Some("MPI_Send")), PROGRAM];
        assert_eq!(verdict("MPI_Send", &send, false), Some(1));
        assert_eq!(verdict("MPI_Type_commit", &send, false), None);
        let old_name = [(Part::Binding, Some("MPI_Type_struct")), PROGRAM];
        assert_eq!(verdict("MPI_Type_create_struct", &old_name, false), Some(1));
    }

    #[test]
    fn a_tool_calls_for_the_program_only_in_place_of_the_same_kind_of_call() {
        let stack = [(Part::Tool, None), (Part::Tool, Some("MPI_Send")), PROGRAM];
        assert_eq!(verdict("MPI_Isend", &stack, false), Some(1));
        assert_eq!(verdict("MPI_Allreduce", &stack, false), None);
        assert_eq!(verdict("MPI_Isend", &stack, true), None);
    }

    #[test]
    fn mpis_own_calls_are_not_the_programs() {
        assert_eq!(verdict("MPI_Send", &[(Part::Mpi, None), PROGRAM], true), None);
    }

    #[test]
    fn bindings_are_known_by_their_names() {
        for symbol in ["mpi_send_", "ompi_send_f", "pmpir_send_f08ts_large_", "MPI_SEND"] {
            assert_eq!(function_of_binding(symbol), Some(id("MPI_Send")), "{symbol}");
        }
        assert_eq!(function_of_binding("mpi_nothing_"), None);
    }
}
