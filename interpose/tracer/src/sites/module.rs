//! What part a loaded object plays in the program.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use rankscope_guest::elf::Object;
use rustc_hash::FxHashMap;

use crate::numbers;
use crate::symbols::{NAMES, entrance};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Program,
    /// Built by rustc: the `mpi` crate's frames lie between the user's line and the call.
    RustProgram,
    /// A program that has another PMPI tool linked into it.
    ProgramWithTool,
    /// Another PMPI tool's library.
    Tool,
    /// MPI's Fortran or C++ interface, or one of CUDA's libraries.
    Binding,
    /// Counts as the program where Python's frames cannot be read.
    Mpi4py,
    /// The MPI library, its plug-ins, or the tracer.
    Mpi,
}

const BINDINGS: [&str; 12] = [
    "libcuda.so",
    "libcudart.so",
    "libcupti.so",
    "_mpifh",
    "_usempi",
    "libmpi_cxx",
    "libmpi_ilp64",
    "libmpifort",
    "libmpichfort",
    "libmpichf90",
    "libmpicxx",
    "libmpichcxx",
];
const PLUG_INS: [&str; 3] = ["mca_", "libmca_", "libopen-"];

pub struct LoadedModule {
    pub id: u32,
    pub part: Part,
    /// The MPI function that another tool wraps at each address.
    pub wrappers: FxHashMap<usize, u16>,
}

impl LoadedModule {
    pub fn describe(object: &Object, address: usize) -> Self {
        let module = numbers::module(object, address);
        let file = File::open(OsStr::from_bytes(&module.path)).ok();
        let name = String::from_utf8_lossy(object.file_name());
        let mut wrappers = FxHashMap::default();
        let part = if BINDINGS.iter().any(|part| name.contains(part))
            || name.starts_with("libmpi_abi_fort")
        {
            Part::Binding
        } else if name.starts_with("MPI.") && name.ends_with(".so") {
            Part::Mpi4py
        } else if object.lookup("PMPI_Init").is_some()
            || PLUG_INS.iter().any(|start| name.starts_with(start))
        {
            Part::Mpi
        } else {
            let symbols = object.symbols();
            let wrapper = |(symbol, name): (_, &str)| {
                Some((entrance(symbol)?.id, symbols.as_ref()?.address(name.into())?))
            };
            let found = NAMES.iter().copied().enumerate().filter_map(wrapper);
            wrappers.extend(found.map(|(id, address)| (address, id)));
            match (wrappers.is_empty(), name.is_empty()) {
                (false, true) => Part::ProgramWithTool,
                (false, false) => Part::Tool,
                _ if file.as_ref().and_then(built_by_rustc) == Some(true) => Part::RustProgram,
                _ => Part::Program,
            }
        };
        Self { id: module.id, part, wrappers }
    }
}

/// Compilers sign the `.comment` section, which is not loaded: the small, unallocated string sections.
fn built_by_rustc(file: &File) -> Option<bool> {
    const MERGED_STRINGS: u64 = 0x30;
    let read = |offset: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let word = |bytes: &[u8], at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let header = read(0, 64)?;
    let sections =
        read(word(&header, 40)?, 64 * u64::from(u16::from_le_bytes([header[60], header[61]])))?;
    let signed = |section: &[u8]| {
        let holds_strings = word(section, 8) == Some(MERGED_STRINGS);
        let size = word(section, 32).filter(|&size| size < 4096 && holds_strings)?;
        let text = read(word(section, 24)?, size)?;
        Some(text.windows(13).any(|window| window == b"rustc version"))
    };
    Some(sections.chunks_exact(64).any(|section| signed(section) == Some(true)))
}
