//! What the name of a function says about its part in file access.

use rankscope_text::format::caller;
use rankscope_text::paths::{base_name, is_c_library};
use rankscope_trace::rows::Frame;

use crate::inside::is_system;

/// The start of their files' names.
const FILE_LIBRARIES: [&str; 8] =
    ["libhdf5", "libnetcdf", "libpnetcdf", "libadios", "libsilo", "libcgns", "libtng", "libz."];
const CONVERSIONS: [&str; 15] = [
    "sprintf",
    "snprintf",
    "asprintf",
    "sscanf",
    "strtod",
    "strtof",
    "PyOS_double_to_string",
    "PyOS_string_to_double",
    "gfortran_st_",
    "gfortran_transfer_",
    "std::ostream",
    "std::istream",
    "std::basic_ostream",
    "std::num_put",
    "std::num_get",
];
const OPERATIONS: [&str; 18] = [
    "write", "read", "printf", "scanf", "puts", "putc", "gets", "getc", "getdelim", "getline",
    "flush", "sync", "open", "close", "seek", "stat", "rename", "unlink",
];
const WRITING: [&str; 12] = [
    "write",
    "writing",
    "dump",
    "save",
    "savetxt",
    "savez",
    "tofile",
    "checkpoint",
    "snapshot",
    "output",
    "print",
    "view",
];
const READING: [&str; 6] = ["read", "reading", "load", "loadtxt", "fromfile", "parse"];
/// Python's import runs all of a module's code.
const IMPORTING: [&str; 2] = ["_find_and_load", "_load_unlocked"];
/// As in `solve_and_write`.
const BESIDES: [&str; 5] = ["and", "then", "with", "without", "no"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Turns data into a file's format, or back.
    Conversion,
    /// On a file, if the path is that of a recorded operation.
    Operation,
}

pub fn role(&Frame { function, module, .. }: &Frame) -> Option<Role> {
    let has = |parts: &[&str]| parts.iter().any(|part| function.contains(part));
    let is_for_files = FILE_LIBRARIES.iter().any(|start| base_name(&module).starts_with(start));
    if is_for_files || (is_system(&module) && has(&CONVERSIONS)) {
        return Some(Role::Conversion);
    }
    (is_c_library(&module) && has(&OPERATIONS) && !has(&["thread"])).then_some(Role::Operation)
}

/// Such as `Dump::write` or `VecView`, but not `Reader::run` or `start_thread`.
pub fn says_it(function: &str, is_writing: bool) -> bool {
    let name = caller(function);
    // gfortran puts the module's name first.
    let own = name.rsplit("_MOD_").next().and_then(|name| name.rsplit([':', '.']).next());
    let (mut words, mut follows_small) = (String::new(), false);
    for letter in own.unwrap_or_default().chars() {
        words.extend((follows_small && letter.is_ascii_uppercase()).then_some('_'));
        words.push(letter.to_ascii_lowercase());
        follows_small = letter.is_ascii_lowercase();
    }
    let has = |wanted: &[&str]| {
        words.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| wanted.contains(&word))
    };
    has(if is_writing { &WRITING } else { &READING })
        && !has(&BESIDES)
        && !IMPORTING.iter().any(|start| function.starts_with(start))
}
