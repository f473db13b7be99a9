//! What a compiler's command line is going to do.

use std::ffi::OsString;
use std::fs;
use std::process::{Command, Stdio};

use rankscope_text::decode;

const NO_LINKING: [&str; 7] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"];

#[derive(Clone, Copy)]
pub enum Family {
    Gnu,
    Clang,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    /// As with `--version`.
    Nothing,
    Objects,
    SharedLibrary,
    Program,
}

/// Asks the command itself, since a wrapper's arguments and environment may choose the compiler.
/// With `-###`, both families print their version and run nothing.
pub fn family(command: &[OsString]) -> Option<Family> {
    [command, &command[..1]].into_iter().find_map(|words| {
        let mut question = Command::new(&words[0]);
        question.args(&words[1..]).arg("-###").env("LC_ALL", "C").stdin(Stdio::null());
        let answer = String::from_utf8_lossy(&question.output().ok()?.stderr).into_owned();
        if answer.contains("clang version") {
            Some(Family::Clang)
        } else {
            answer.contains("gcc version").then_some(Family::Gnu)
        }
    })
}

/// With the words of each `@file` in its place.
pub fn expanded(arguments: &[OsString]) -> Vec<String> {
    let expand = |word: &OsString| {
        let word = word.to_string_lossy().into_owned();
        match word.strip_prefix('@').and_then(|path| fs::read(path).ok()) {
            Some(bytes) => decode(&bytes)
                .split_whitespace()
                .map(|word| word.trim_matches(['"', '\'']).into())
                .collect(),
            None => vec![word],
        }
    };
    arguments.iter().flat_map(expand).collect()
}

pub fn product(arguments: &[String]) -> Product {
    let has = |flag: &str| arguments.iter().any(|word| word == flag);
    let is_input = |word: &String| !word.starts_with('-') || word == "-" || word.starts_with("-l");
    if !arguments.iter().any(is_input) {
        Product::Nothing
    } else if NO_LINKING.into_iter().any(has) {
        Product::Objects
    } else if has("-shared") {
        Product::SharedLibrary
    } else {
        Product::Program
    }
}
