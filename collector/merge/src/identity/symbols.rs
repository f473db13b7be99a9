//! Turns an address in a module into functions, files and lines.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::read::elf::{ElfFile64, SectionHeader, Sym};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, StringTable, elf};
use rankscope_builder::demangled;
use rankscope_rawlog::definition::Module;
use rankscope_text::paths::is_c_library;
use rankscope_trace::Name;
use rankscope_trace::rows::SiteFrame;
use serde::{Deserialize, Serialize};

const DEBUG_DIR: &str = "/usr/lib/debug";

/// Why a module's file gives no names.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Unusable {
    Unreadable,
    Changed,
}

pub struct Symbols {
    module: Name,
    /// Sorted by address.
    functions: Vec<(Range<u64>, String)>,
    /// The linker's jumps to other libraries.
    stubs: Vec<Range<u64>>,
    debug_info: Option<Loader>,
    problem: Option<Unusable>,
}

/// Opening a pipe would block.
fn open(path: &Path) -> Option<ReadCache<File>> {
    File::open(path.is_file().then_some(path)?).ok().map(ReadCache::new)
}

pub fn build_id(path: &Path) -> Option<Vec<u8>> {
    Some(object::File::parse(&open(path)?).ok()?.build_id().ok()??.to_vec())
}

/// A file that cannot be read may do so too.
pub fn makes_openmp_tasks(module: &Module) -> bool {
    const MAKERS: [&str; 3] = ["GOMP_task", "GOMP_taskloop", "__kmpc_omp_task_alloc"];
    let path = Path::new(OsStr::from_bytes(&module.path));
    let search = || {
        let cache = open(path)?;
        let file = object::File::parse(&cache).ok()?;
        let imports = file.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        Some(imports.filter_map(|symbol| symbol.name().ok()).any(|name| MAKERS.contains(&name)))
    };
    search().unwrap_or(true)
}

/// Reads each table of names at once, since the cache would ask the file system for every name.
fn functions(
    cache: &ReadCache<File>,
    table: elf::SectionType,
) -> Option<Vec<(Range<u64>, String)>> {
    let file = ElfFile64::<Endianness, _>::parse(cache).ok()?;
    let (order, sections) = (file.endian(), file.elf_section_table());
    let symbols = sections.symbols(order, cache, table).ok()?;
    let names = sections.section(symbols.string_section()).ok()?.data(order, cache).ok()?;
    let names = StringTable::new(names, 0, names.len() as u64);
    let function = |symbol: &elf::Sym64<Endianness>| {
        let is_code = matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC);
        let range = span(symbol.st_value(order), symbol.st_size(order));
        let name = str::from_utf8(symbol.name(order, names).ok()?).ok()?;
        (is_code && !range.is_empty()).then(|| (range, name.to_owned()))
    };
    Some(symbols.iter().filter_map(function).collect())
}

fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

impl Symbols {
    pub fn load(module: &Module) -> Self {
        let path = Path::new(OsStr::from_bytes(&module.path));
        let name = path.to_string_lossy().as_ref().into();
        let mut symbols = Self {
            module: name,
            functions: Vec::new(),
            stubs: Vec::new(),
            debug_info: None,
            problem: None,
        };
        symbols.problem = symbols.read(path, module).err();
        symbols
    }

    pub fn problem(&self) -> Option<(Name, Unusable)> {
        Some((self.module, self.problem?))
    }

    fn read(&mut self, path: &Path, module: &Module) -> Result<(), Unusable> {
        let metadata = path.metadata().map_err(|_| Unusable::Unreadable)?;
        let cache = open(path).ok_or(Unusable::Unreadable)?;
        let file = object::File::parse(&cache).map_err(|_| Unusable::Unreadable)?;
        let unchanged = match module.build_id.as_slice() {
            [] => (metadata.len(), metadata.mtime() as u64) == (module.bytes, module.modified_s),
            recorded => file.build_id().ok().flatten() == Some(recorded),
        };
        if !unchanged {
            return Err(Unusable::Changed);
        }
        let is_stubs = |name: &str| name.starts_with(".plt");
        let stubs = file.sections().filter(|section| section.name().is_ok_and(is_stubs));
        self.stubs = stubs.map(|section| span(section.address(), section.size())).collect();

        let link = file.gnu_debuglink().ok().flatten();
        let link = link.map(|(name, checksum)| (Path::new(OsStr::from_bytes(name)), checksum));
        let separate =
            (!file.has_debug_symbols()).then(|| debug_file(path, link, &module.build_id)).flatten();
        let debug_cache = separate.as_deref().and_then(open);
        let tables = debug_cache.iter().map(|debug| (debug, elf::SHT_SYMTAB));
        let tables = tables.chain([(&cache, elf::SHT_SYMTAB), (&cache, elf::SHT_DYNSYM)]);
        self.functions =
            tables.filter_map(|(file, table)| functions(file, table)).flatten().collect();
        // Of a function's names the last is used, and that should be the one that programs write.
        self.functions
            .sort_by_key(|(range, name)| (range.start, !name.starts_with('_'), !name.len()));
        // Every stack has the C library, whose lines help nobody and take long to unpack.
        if !is_c_library(&self.module) {
            self.debug_info = Loader::new(separate.as_deref().unwrap_or(path)).ok();
        }
        Ok(())
    }

    pub fn is_stub(&self, address: u64) -> bool {
        self.stubs.iter().any(|stubs| stubs.contains(&address))
    }

    /// Innermost first: an address lies in several functions where they were inlined.
    pub fn frames(&self, return_address: u64) -> Vec<SiteFrame> {
        let call = return_address.saturating_sub(1);
        let bare =
            SiteFrame { module: self.module, offset: return_address, ..SiteFrame::default() };
        let mut frames = Vec::new();
        if let Some(loader) = &self.debug_info
            && let Ok(mut found) = loader.find_frames(call)
        {
            while let Ok(Some(frame)) = found.next() {
                let function =
                    frame.function.and_then(|name| Some(demangled(&name.raw_name().ok()?)));
                let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
                frames.push(SiteFrame { function, file: file.map(Name::from), line, ..bare });
            }
        }
        if frames.is_empty() {
            frames.push(bare);
        }
        let before = self.functions.partition_point(|(range, _)| range.start <= call);
        let around = self.functions[..before].last().filter(|(range, _)| range.contains(&call));
        if let (Some(outermost), Some((_, name))) = (frames.last_mut(), around) {
            // A runtime's debug information has its internal names.
            outermost.function.take_if(|function| function.starts_with("__"));
            outermost.function.get_or_insert_with(|| demangled(name));
        }
        frames
    }
}

/// Where debuggers look. The build ID, or else the link's checksum, must agree, or the lines could
/// be another build's.
fn debug_file(path: &Path, link: Option<(&Path, u32)>, id: &[u8]) -> Option<PathBuf> {
    let beside = link.into_iter().flat_map(|(name, _)| {
        let beside = path.with_file_name(name);
        let central = Path::new(DEBUG_DIR).join(beside.strip_prefix("/").unwrap_or(&beside));
        [beside, path.with_file_name(".debug").join(name), central]
    });
    let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let by_id = hex
        .split_at_checked(2)
        .map(|(first, rest)| format!("{DEBUG_DIR}/.build-id/{first}/{rest}.debug"));
    beside.chain(by_id.map(PathBuf::from)).filter(|found| found.is_file()).find(|found| match id {
        [] => fs::read(found).ok().map(|bytes| crc32fast::hash(&bytes)) == link.map(|link| link.1),
        id => build_id(found).as_deref() == Some(id),
    })
}
