//! Numbers the modules and Python lines that sites and samples share. A sample's signal handler
//! must not wait for the log, so their definitions wait here. Call all of this shielded.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::{LazyLock, Mutex};

use rankscope_guest::elf::Object;
use rankscope_guest::os::{lock, without_cancellation};
use rankscope_job::host;
use rankscope_rawlog::definition::{Definition, Module, ScriptLine};
use rustc_hash::FxHashMap;

use crate::tracer::Tracer;

#[derive(Default)]
struct Numbers {
    modules: FxHashMap<Module, u32>,
    script_lines: FxHashMap<ScriptLine, u32>,
    unlogged: Vec<Definition>,
}

/// No other lock but the heap's is taken under this one.
static NUMBERS: LazyLock<Mutex<Numbers>> = LazyLock::new(Mutex::default);

/// With its number. `address` lies in the object.
pub fn module(object: &Object, address: usize) -> Module {
    // The list of mappings takes a millisecond to read, but knows the file whatever the folder is.
    let find = || host::real_path(object.name).or_else(|| host::file_mapped_at(address));
    let path = without_cancellation(find);
    let path = path.unwrap_or_else(|| object.name.to_vec());
    let (bytes, modified_s) = fs::metadata(OsStr::from_bytes(&path))
        .map_or((0, 0), |metadata| (metadata.len(), metadata.mtime() as u64));
    let build_id = object.build_id().unwrap_or_default().to_vec();
    let module = Module { id: 0, path, build_id, bytes, modified_s };
    let Numbers { modules, unlogged, .. } = &mut *lock(&NUMBERS);
    let next = modules.len() as u32 + 1;
    let id = *modules.entry(module.clone()).or_insert_with_key(|module| {
        unlogged.push(Module { id: next, ..module.clone() }.into());
        next
    });
    Module { id, ..module }
}

pub fn script_line(function: String, file: String, line: u32) -> u32 {
    let Numbers { script_lines, unlogged, .. } = &mut *lock(&NUMBERS);
    let next = script_lines.len() as u32 + 1;
    *script_lines.entry(ScriptLine { id: 0, function, file, line }).or_insert_with_key(|line| {
        unlogged.push(ScriptLine { id: next, ..line.clone() }.into());
        next
    })
}

pub fn define_later(definition: impl Into<Definition>) {
    lock(&NUMBERS).unlogged.push(definition.into());
}

pub fn log_new(tracer: &Tracer) {
    let unlogged = std::mem::take(&mut lock(&NUMBERS).unlogged);
    unlogged.into_iter().for_each(|definition| tracer.define(definition));
}
