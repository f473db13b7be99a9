//! The loaded ELF objects and their dynamic symbols. `dlsym` will not do: it misses libraries
//! opened with `RTLD_LOCAL`, and is not safe to call while the loader relocates.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::{mem, slice};

use libc::{
    Elf64_Phdr, Elf64_Sym, PF_R, PF_W, PF_X, PROT_EXEC, PROT_READ, PROT_WRITE, PT_DYNAMIC,
    PT_GNU_EH_FRAME, PT_GNU_RELRO, PT_LOAD, PT_NOTE, dl_phdr_info,
};

use crate::os::page_bytes;
use crate::processor::ADDRESS_RELOCATIONS;

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const NT_GNU_BUILD_ID: usize = 3;
const STB_WEAK: u8 = 2;

/// Borrowed from the loader, which keeps it mapped for the duration of [`find_map`]'s callback.
pub struct Object<'a> {
    pub base: usize,
    /// Empty for the program itself.
    pub name: &'a [u8],
    segments: &'a [Elf64_Phdr],
}

/// Visits the objects in the order in which they were loaded, until `visit` returns something.
pub fn find_map<T, F: FnMut(&Object) -> Option<T>>(visit: F) -> Option<T> {
    unsafe extern "C" fn each<T, F: FnMut(&Object) -> Option<T>>(
        info: *mut dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `data` is the pair below.
        unsafe {
            let (info, (visit, found)) = (&*info, &mut *data.cast::<(F, Option<T>)>());
            let name = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            *found = visit(&Object { base: info.dlpi_addr as _, name: name.to_bytes(), segments });
            found.is_some().into()
        }
    }
    let mut state = (visit, None);
    // SAFETY: `state` outlives the call, and has the type that `each` expects.
    unsafe { libc::dl_iterate_phdr(Some(each::<T, F>), (&raw mut state).cast()) };
    state.1
}

pub fn containing<T>(address: usize, mut visit: impl FnMut(&Object) -> Option<T>) -> Option<T> {
    find_map(|object| object.segment_of(address).map(|_| visit(object))).flatten()
}

/// The first definition outside the tracer. For data, that is the program's copy if it has one.
pub fn find_symbol(name: &str) -> Option<usize> {
    find_map(|object| object.lookup(name).filter(|_| !object.is_tracer()))
}

impl<'a> Object<'a> {
    /// # Safety
    /// These must describe an object that stays loaded for as long as the result is used.
    pub(crate) unsafe fn new(base: usize, name: &'a [u8], segments: &'a [Elf64_Phdr]) -> Self {
        Self { base, name, segments }
    }

    pub fn file_name(&self) -> &[u8] {
        self.name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    pub fn is_tracer(&self) -> bool {
        self.lookup("rankscope_tracer").is_some()
    }

    fn span(&self, segment: &Elf64_Phdr) -> Range<usize> {
        let start = self.base.wrapping_add(segment.p_vaddr as usize);
        start..start + segment.p_memsz as usize
    }

    fn of_type(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    pub fn segment_of(&self, address: usize) -> Option<&Elf64_Phdr> {
        self.of_type(PT_LOAD).find(|segment| self.span(segment).contains(&address))
    }

    /// As the loader has left it.
    pub fn protection_at(&self, address: usize) -> Option<c_int> {
        let page = |address: usize| address & !(page_bytes() - 1);
        let is_sealed = self.of_type(PT_GNU_RELRO).any(|segment| {
            (page(self.span(segment).start)..page(self.span(segment).end)).contains(&address)
        });
        let flags = self.segment_of(address)?.p_flags & if is_sealed { !PF_W } else { !0 };
        let granted = |flag, protection| if flags & flag != 0 { protection } else { 0 };
        Some(PROT_READ | granted(PF_W, PROT_WRITE) | granted(PF_X, PROT_EXEC))
    }

    /// The memory from `address` to the end of its segment, if that is readable.
    pub fn bytes_from(&self, address: usize) -> Option<&[u8]> {
        let segment = self.segment_of(address).filter(|segment| segment.p_flags & PF_R != 0)?;
        let length = self.span(segment).end - address;
        // SAFETY: the loader mapped the whole segment.
        Some(unsafe { slice::from_raw_parts(address as *const u8, length) })
    }

    pub fn unwind_index(&self) -> Option<usize> {
        self.of_type(PT_GNU_EH_FRAME).next().map(|segment| self.span(segment).start)
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.of_type(PT_NOTE).find_map(|segment| {
            let mut notes =
                self.bytes_from(self.span(segment).start)?.get(..segment.p_memsz as usize)?;
            let padded = |length: usize| length.next_multiple_of((segment.p_align as usize).max(4));
            loop {
                let field =
                    |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
                let (start, length) = (padded(12 + field(0)?), field(4)?);
                if field(8)? == NT_GNU_BUILD_ID && notes.get(12..16)? == b"GNU\0" {
                    return notes.get(start..start + length);
                }
                notes = notes.get(padded(start + length)..)?;
            }
        })
    }

    fn dynamic_value(&self, tag: usize) -> Option<usize> {
        let span = self.span(self.of_type(PT_DYNAMIC).next()?);
        // SAFETY: the dynamic segment is a mapped array of (tag, value) pairs.
        let entries =
            unsafe { slice::from_raw_parts(span.start as *const [usize; 2], span.len() / 16) };
        Some(entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag)?[1])
    }

    fn dynamic_entry(&self, tag: usize) -> Option<usize> {
        let value = self.dynamic_value(tag)?;
        // The loader has relocated these unless the segment is read-only.
        Some(if value < self.base { value + self.base } else { value })
    }

    pub fn symbols(&self) -> Option<Symbols<'_>> {
        let table = |tag| {
            let address = self.dynamic_entry(tag)?;
            // SAFETY: any four aligned bytes are a `u32`.
            Some(unsafe { self.bytes_from(address)?.align_to::<u32>() }.1)
        };
        let hash = table(DT_GNU_HASH).map(Hash::Gnu).or_else(|| table(DT_HASH).map(Hash::SysV))?;
        let entries = self.dynamic_entry(DT_SYMTAB)?;
        let room = self.bytes_from(entries)?.len() / size_of::<Elf64_Sym>();
        let names = self.bytes_from(self.dynamic_entry(DT_STRTAB)?)?;
        Some(Symbols { base: self.base, entries: entries as _, room, names, hash })
    }

    /// Visits each place that holds the address of a weak symbol from elsewhere, with its name.
    pub fn for_each_weak_reference(&self, mut visit: impl FnMut(&[u8], *mut usize)) -> Option<()> {
        let table = self.bytes_from(self.dynamic_entry(DT_RELA)?)?;
        // SAFETY: any three aligned words are an offset, a symbol with a type, and an addend.
        let relocations =
            unsafe { table.get(..self.dynamic_value(DT_RELASZ)?)?.align_to::<[u64; 3]>() }.1;
        let (symbols, without_symbol) = (self.symbols()?, self.dynamic_value(DT_RELACOUNT));
        for &[offset, info, _] in relocations.get(without_symbol.unwrap_or(0)..)? {
            let (index, kind) = ((info >> 32) as usize, info as u32);
            let is_weak = |entry: Elf64_Sym| entry.st_info >> 4 == STB_WEAK && entry.st_shndx == 0;
            if ADDRESS_RELOCATIONS.contains(&kind) && is_weak(symbols.entry(index)) {
                visit(symbols.name(index), self.base.wrapping_add(offset as usize) as *mut usize);
            }
        }
        Some(())
    }

    /// Whether it uses such a symbol from elsewhere.
    pub fn imports(&self, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
        let Some(symbols) = self.symbols() else { return false };
        // GNU's table leaves out the first symbols, which are these.
        let count = match symbols.hash {
            Hash::Gnu(table) => table.get(1).map(|&first| first as usize),
            Hash::SysV(_) => symbols.count(),
        };
        (0..count.unwrap_or(0))
            .any(|at| symbols.entry(at).st_shndx == 0 && is_wanted(symbols.name(at)))
    }

    /// The address of a symbol that this object defines.
    pub fn lookup(&self, name: &str) -> Option<usize> {
        self.symbols()?.address(name.into())
    }

    /// All addresses of a function that this object defines.
    pub fn extent_of(&self, name: &str) -> Option<Range<usize>> {
        let (symbols, start) = (self.symbols()?, self.lookup(name)?);
        Some(start..start + symbols.entry(symbols.find(name.into())?).st_size as usize)
    }

    /// From its first instruction to its last.
    pub fn code(&self) -> Option<Range<usize>> {
        let code = self.of_type(PT_LOAD).filter(|segment| segment.p_flags & PF_X != 0);
        code.map(|segment| self.span(segment)).reduce(|first, later| first.start..later.end)
    }

    /// The names of the exported functions that `address` lies in.
    pub fn names_at(&self, address: usize) -> Vec<String> {
        let Some(symbols) = self.symbols() else { return Vec::new() };
        let offset = address.wrapping_sub(self.base) as u64;
        let covers = |entry: Elf64_Sym| {
            entry.st_shndx != 0 && offset.wrapping_sub(entry.st_value) < entry.st_size
        };
        let covering = (0..symbols.count().unwrap_or(0)).filter(|&at| covers(symbols.entry(at)));
        covering.map(|index| String::from_utf8_lossy(symbols.name(index)).into_owned()).collect()
    }
}

enum Hash<'a> {
    Gnu(&'a [u32]),
    SysV(&'a [u32]),
}

/// With its hash, for a search of many objects.
#[derive(Clone, Copy)]
pub struct SymbolName<'a>(&'a str, u32);

impl<'a> From<&'a str> for SymbolName<'a> {
    fn from(name: &'a str) -> Self {
        let step = |hash: u32, byte: u8| hash.wrapping_mul(33).wrapping_add(byte.into());
        Self(name, name.bytes().fold(5381, step))
    }
}

pub struct Symbols<'a> {
    base: usize,
    pub entries: *mut Elf64_Sym,
    /// How many would fit in the rest of their segment.
    room: usize,
    names: &'a [u8],
    hash: Hash<'a>,
}

impl Symbols<'_> {
    fn entry(&self, index: usize) -> Elf64_Sym {
        // SAFETY: the entry is mapped, and is plain integers. A zeroed one defines nothing.
        unsafe { if index < self.room { self.entries.add(index).read() } else { mem::zeroed() } }
    }

    fn name(&self, index: usize) -> &[u8] {
        let text = self.names.get(self.entry(index).st_name as usize..).unwrap_or_default();
        CStr::from_bytes_until_nul(text).map_or(b"", CStr::to_bytes)
    }

    /// The buckets, the first hashed symbol, and a chain word for each symbol from that one on.
    fn gnu_parts(table: &[u32]) -> Option<(&[u32], usize, &[u32])> {
        let &[buckets, first, bloom_words, _] = table.first_chunk()?;
        let (buckets, chain) =
            table.get(4 + 2 * bloom_words as usize..)?.split_at_checked(buckets as usize)?;
        Some((buckets, first as usize, chain))
    }

    fn gnu_chain(start: usize, first: usize, chain: &[u32]) -> Option<Range<usize>> {
        let length =
            chain.get(start.checked_sub(first)?..)?.iter().position(|word| word & 1 != 0)? + 1;
        Some(start..start + length)
    }

    pub fn count(&self) -> Option<usize> {
        match self.hash {
            Hash::SysV(table) => Some(*table.get(1)? as usize),
            Hash::Gnu(table) => {
                let (buckets, first, chain) = Self::gnu_parts(table)?;
                Some(Self::gnu_chain(*buckets.iter().max()? as usize, first, chain)?.end)
            }
        }
    }

    /// Whether the table's Bloom filter lets the hash pass, as it does few that are absent.
    fn may_have(table: &[u32], hash: u32) -> Option<bool> {
        let &[_, _, words, shift] = table.first_chunk()?;
        let word = 4 + 2 * ((hash / 64) & words.checked_sub(1)?) as usize;
        let has =
            |bit: u32| Some(table.get(word + (bit / 32 % 2) as usize)? >> (bit % 32) & 1 != 0);
        Some(has(hash)? && has(hash.checked_shr(shift)?)?)
    }

    pub fn find(&self, SymbolName(name, hash): SymbolName) -> Option<usize> {
        let mut candidates = match self.hash {
            // Rare enough that a plain search will do.
            Hash::SysV(_) => 0..self.count()?,
            Hash::Gnu(table) => {
                Self::may_have(table, hash)?.then_some(())?;
                let (buckets, first, chain) = Self::gnu_parts(table)?;
                let bucket = (hash as usize).checked_rem(buckets.len())?;
                Self::gnu_chain(buckets[bucket] as usize, first, chain)?
            }
        };
        candidates
            .find(|&index| self.entry(index).st_shndx != 0 && self.name(index) == name.as_bytes())
    }

    pub fn address(&self, name: SymbolName) -> Option<usize> {
        Some(self.base + self.entry(self.find(name)?).st_value as usize)
    }
}
