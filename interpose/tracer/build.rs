//! Lists the exported symbols, from the table of functions. `with_symbols!(other)` passes the macro
//! `other` a row for each: its index, name, kind, handler and number of arguments.

mod file_functions;

use std::path::Path;
use std::{env, fs};

use file_functions::{FILE_FUNCTIONS, locks};
use rankscope_calls::{Class, FUNCTIONS, Function};

/// The entry points of GNU's OpenMP runtime that start a team, make a thread wait or make tasks.
const GOMP: [(&str, &str); 5] = [
    (
        "Parallel",
        "parallel parallel_reductions parallel_sections
         parallel_loop_static parallel_loop_dynamic parallel_loop_guided parallel_loop_runtime
         parallel_loop_nonmonotonic_dynamic parallel_loop_nonmonotonic_guided
         parallel_loop_nonmonotonic_runtime parallel_loop_maybe_nonmonotonic_runtime",
    ),
    ("Barrier", "barrier barrier_cancel loop_end loop_end_cancel sections_end sections_end_cancel"),
    ("Critical", "critical_start critical_name_start"),
    ("Taskwait", "taskwait taskwait_depend taskgroup_end"),
    ("Task", "task taskloop taskloop_ull"),
];

/// Each has `pvm_pk` and `pvm_upk`.
const PVM_TYPES: &str = "byte cplx dcplx double float int long short str uint ulong ushort";

/// The rows of the C library's functions, of which the first gets this index.
fn on_files(first: usize) -> Vec<String> {
    let functions = Vec::from_iter(FILE_FUNCTIONS.iter().flat_map(|&(usage, names)| {
        names.split(' ').map(move |name| (usage, name.split_once(':').unwrap_or((name, ""))))
    }));
    let row = |&(usage, (name, twin)): &(&str, (&str, &str))| {
        let twin = functions.iter().position(|(_, (name, _))| *name == twin).map(|at| first + at);
        let (end, handler) = match usage.contains(".listing") {
            true => ("", "files::access_with_list"),
            false if name == "fwrite" => (".plain()", "files::access_items::<true>"),
            false if name == "fread" => (".plain()", "files::access_items::<false>"),
            false => (".plain()", "files::access"),
        };
        let usage = format!("Usage {{ twin: {twin:?}, locks: {}, ..{usage}{end} }}", locks(name));
        format!("{name} Kind::File({usage}), {handler}, 6")
    };
    functions.iter().map(row).collect()
}

fn main() {
    let mut symbols = Vec::new();
    for (id, function) in FUNCTIONS.iter().enumerate() {
        if function.is_of_pvm() {
            let Function { name, roles, .. } = function;
            symbols.push(format!("{name} Kind::Pvm({id}), pvm::traced, {roles}"));
            continue;
        }
        let handler = match function {
            _ if function.has_plain_entry() => format!("repeated::<{id}>"),
            _ if function.takes_whole_list() => format!("repeated_list::<{id}>"),
            _ if function.is_poll() || function.class == Class::Wait => {
                format!("specialised::<{id}>")
            }
            _ => "dispatch".to_owned(),
        };
        let (short, roles) = (function.short_name(), function.roles);
        let forms = [
            Some((format!("MPI_{short}"), false)),
            function.has_large_count.then(|| (format!("MPI_{short}_c"), true)),
            function.was_extension().then(|| (format!("MPIX_{short}"), false)),
        ];
        for (name, large) in forms.iter().flatten() {
            for (prefix, profiling) in [("", false), ("P", true)] {
                let entrance = format!("id: {id}, large: {large}, profiling: {profiling}");
                let kind = format!("Kind::Mpi(Entrance {{ {entrance} }})");
                symbols.push(format!("{prefix}{name} {kind}, {handler}, {roles}"));
            }
        }
    }
    let packing = PVM_TYPES.split(' ').flat_map(|name| [format!("pk{name}"), format!("upk{name}")]);
    symbols.extend(packing.chain(["initsend".to_owned()]).map(|name| {
        format!(
            "pvm_{name} Kind::Packing {{ unpacks: {} }}, pvm::packing, 3",
            name.starts_with('u')
        )
    }));
    for (scope, names) in GOMP {
        symbols.extend(names.split_whitespace().map(|name| {
            let arguments = match name {
                "task" => 10,
                _ if name.starts_with("taskloop") => 11,
                _ if name.starts_with("parallel_loop") => 8,
                _ => 5,
            };
            format!("GOMP_{name} Kind::Gomp(Scope::{scope}), dispatch, {arguments}")
        }));
    }
    let first_on_files = symbols.len();
    symbols.extend(on_files(first_on_files));
    let rows = (0..).zip(symbols).map(|(index, symbol)| format!("{index} {symbol};\n"));
    let rows = String::from_iter(rows);
    let code = format!(
        "const FIRST_ON_FILES: usize = {first_on_files};
        #[macro_export] macro_rules! with_symbols {{ ($user:ident) => {{ $user! {{\n{rows} }} }} }}"
    );
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("symbols.rs"), code).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}
