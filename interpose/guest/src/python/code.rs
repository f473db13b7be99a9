//! What a thread knows about code objects. Python frees them and uses their addresses again, so each
//! use checks that the object is still the same.

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::objects::{Content, Snapshot, field, int};
use crate::memory::Memory;

/// A program that keeps compiling code must not fill the memory.
const MOST_CODES: usize = 4096;

/// Gives an id to a function, a file and a line. The line is 0 for an instruction that the compiler
/// has added.
pub type Define = fn(String, String, u32) -> u32;

#[derive(Default)]
pub struct Codes(FxHashMap<usize, Code>);

struct Code {
    identity: Identity,
    /// The name, the file and the line table.
    parts: [Snapshot; 3],
    /// By instruction: the id of its line, and how much of the table that rests on.
    lines: FxHashMap<usize, (u32, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Identity {
    first_line: i32,
    serial: i32,
}

impl Codes {
    /// The id of the line of the instruction at a byte `offset`. Without `define` it knows
    /// only what it has met before.
    #[inline]
    pub fn line(
        &mut self,
        memory: &mut impl Memory,
        layout: &Layout,
        (object, offset): (usize, usize),
        define: Option<Define>,
    ) -> Option<u32> {
        let identity = Identity {
            first_line: int(memory, object + layout.code.first_line)?,
            serial: layout.code.serial.map_or(Some(0), |serial| int(memory, object + serial))?,
        };
        if let Some(code) = self.0.get_mut(&object).filter(|code| code.identity == identity) {
            let known = code.lines.get(&offset).copied();
            let table_bytes = known.map_or(usize::MAX, |(_, bytes)| bytes);
            if identity.serial != 0 || code.is_like(memory, layout, object, table_bytes)? {
                return known.map(|(id, _)| id).or_else(|| Some(code.add(layout, offset, define?)));
            }
        }
        let define = define?;
        Some(self.learn(memory, layout, object, identity)?.add(layout, offset, define))
    }

    #[cold]
    fn learn(
        &mut self,
        memory: &mut impl Memory,
        layout: &Layout,
        object: usize,
        identity: Identity,
    ) -> Option<&mut Code> {
        if self.0.len() >= MOST_CODES {
            self.0.clear();
        }
        let [name, file, table] = parts(memory, layout, object)?.map(|part| part.copy(memory));
        let code = Code { identity, parts: [name?, file?, table?], lines: FxHashMap::default() };
        Some(self.0.entry(object).insert_entry(code).into_mut())
    }
}

#[inline]
fn parts(memory: &mut impl Memory, layout: &Layout, object: usize) -> Option<[Content; 3]> {
    let mut string = |offset| {
        let string = field(memory, object, offset)?;
        Content::of_string(memory, string, layout.string_headers)
    };
    let (name, file) = (string(layout.code.name)?, string(layout.code.file)?);
    let table = field(memory, object, layout.code.line_table)?;
    Some([name, file, Content::of_bytes(memory, table)?])
}

impl Code {
    #[inline]
    fn is_like(
        &self,
        memory: &mut impl Memory,
        layout: &Layout,
        object: usize,
        table_bytes: usize,
    ) -> Option<bool> {
        let [name, file, table] = parts(memory, layout, object)?;
        Some(
            name.is_like(memory, &self.parts[0], usize::MAX)
                && file.is_like(memory, &self.parts[1], usize::MAX)
                && table.is_like(memory, &self.parts[2], table_bytes),
        )
    }

    #[cold]
    fn add(&mut self, layout: &Layout, offset: usize, define: Define) -> u32 {
        let [name, file, table] = &self.parts;
        let (below, table_bytes) = layout.code.format.look_up(&table.bytes, offset);
        let number = below.map(|below| below + i64::from(self.identity.first_line));
        let number = number.and_then(|number| u32::try_from(number).ok());
        let id = define(name.text(), file.text(), number.unwrap_or(0));
        self.lines.insert(offset, (id, table_bytes));
        id
    }
}
