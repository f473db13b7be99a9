//! Lists the exported symbols, from the table of functions.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use rankscope_calls::{Class, FUNCTIONS};

/// The entry points of GNU's OpenMP runtime that start a team or make a thread wait.
const GOMP: [(&str, &[&str]); 4] = [
    (
        "Parallel",
        &[
            "parallel",
            "parallel_loop_dynamic",
            "parallel_loop_guided",
            "parallel_loop_maybe_nonmonotonic_runtime",
            "parallel_loop_nonmonotonic_dynamic",
            "parallel_loop_nonmonotonic_guided",
            "parallel_loop_nonmonotonic_runtime",
            "parallel_loop_runtime",
            "parallel_loop_static",
            "parallel_reductions",
            "parallel_sections",
        ],
    ),
    (
        "Barrier",
        &[
            "barrier",
            "barrier_cancel",
            "loop_end",
            "loop_end_cancel",
            "sections_end",
            "sections_end_cancel",
        ],
    ),
    ("Critical", &["critical_start", "critical_name_start"]),
    ("Taskwait", &["taskwait", "taskwait_depend", "taskgroup_end"]),
];

fn main() {
    let mut symbols = Vec::new();
    for (id, function) in FUNCTIONS.iter().enumerate() {
        for large in [false, true].into_iter().filter(|&large| !large || function.has_large_count) {
            for profiling in [false, true] {
                let name = [
                    if profiling { "P" } else { "" },
                    function.name,
                    if large { "_c" } else { "" },
                ]
                .concat();
                let entrance =
                    format!("Entrance {{ id: {id}, large: {large}, profiling: {profiling} }}");
                let handler = match function {
                    _ if function.has_plain_entry() => format!("repeated::<{id}>"),
                    _ if function.is_poll() || function.class == Class::Wait => {
                        format!("specialised::<{id}>")
                    }
                    _ => "dispatch".to_owned(),
                };
                symbols
                    .push((name, format!("Kind::Mpi({entrance}), {handler}, {}", function.roles)));
            }
        }
    }
    for (scope, names) in GOMP {
        symbols.extend(names.iter().map(|name| {
            let arguments = if name.starts_with("parallel_loop") { 8 } else { 5 };
            (format!("GOMP_{name}"), format!("Kind::Gomp(Scope::{scope}), dispatch, {arguments}"))
        }));
    }
    let mut code = String::from("exports! {\n");
    for (index, (name, kind)) in symbols.iter().enumerate() {
        writeln!(code, "    {index} {name} {kind};").expect("writing to a string");
    }
    code.push_str("}\n");
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("exports.rs"), code).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
    // Exit handlers, thread destructors and the heartbeat outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
