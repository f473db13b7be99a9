//! The name in the source for a symbol.

use rankscope_trace::Name;

/// The copies and pieces that a compiler makes of a function have its name.
pub fn demangled(symbol: &str) -> Name {
    const PIECES: [&str; 6] = [".cold", ".part.", ".constprop.", ".isra.", ".lto_priv.", "@"];
    let end = PIECES.iter().filter_map(|piece| symbol.find(piece)).min();
    let symbol = &symbol[..end.unwrap_or(symbol.len())];
    match symbol.strip_prefix("__").and_then(|fortran| fortran.split_once("_MOD_")) {
        Some((module, procedure)) => format!("{module}::{procedure}").into(),
        None if symbol.starts_with("_Z") || symbol.starts_with("_R") => {
            addr2line::demangle_auto(symbol.into(), None).as_ref().into()
        }
        None => symbol.into(),
    }
}

#[test]
fn names_are_those_of_the_source() {
    let symbols =
        ["f", "step.constprop.0", "_ZN4Pair7computeEi.cold", "__mesh_MOD_fill", "main._omp_fn.0"];
    let names = ["f", "step", "Pair::compute(int)", "mesh::fill", "main._omp_fn.0"];
    assert_eq!(symbols.map(|symbol| demangled(symbol).as_str()), names);
}
