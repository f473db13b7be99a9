//! Python's strings and bytes, as they lie in memory.

use crate::memory::Memory;

pub const TYPE: usize = 8;
pub const LENGTH: usize = 16;
const BYTES: usize = 32;
const STRING_STATE: usize = 32;
/// A greater length is that of a freed object.
const MOST_BYTES: usize = 4 << 20;

pub fn int(memory: &mut impl Memory, address: usize) -> Option<i32> {
    let mut bytes = [0; 4];
    memory.read(address, &mut bytes).map(|()| i32::from_ne_bytes(bytes))
}

/// The word at `offset` in a structure.
#[inline]
pub fn field(memory: &mut impl Memory, structure: usize, offset: usize) -> Option<usize> {
    memory.word((structure != 0).then_some(structure.checked_add(offset)?)?)
}

/// Where the content of an object is.
#[derive(Clone, Copy)]
pub struct Content {
    address: usize,
    pub bytes: usize,
    /// Of a character.
    width: usize,
}

impl Content {
    pub fn of_bytes(memory: &mut impl Memory, object: usize) -> Option<Self> {
        let bytes = field(memory, object, LENGTH).filter(|&bytes| bytes <= MOST_BYTES)?;
        Some(Self { address: object + BYTES, bytes, width: 1 })
    }

    pub fn of_string(memory: &mut impl Memory, object: usize, headers: [usize; 2]) -> Option<Self> {
        const COMPACT: i32 = 0x20;
        const ASCII: i32 = 0x40;
        let length = field(memory, object, LENGTH).filter(|&length| length <= MOST_BYTES)?;
        let state = int(memory, object + STRING_STATE)?;
        let width = Some(state as usize >> 2 & 7).filter(|width| width.is_power_of_two())?;
        let address = match state & COMPACT {
            // An instance of a subclass of `str`.
            0 => field(memory, object, headers[1])?,
            _ => object + headers[usize::from(state & ASCII == 0)],
        };
        Some(Self { address, bytes: length * width, width })
    }

    pub fn copy(self, memory: &mut impl Memory) -> Option<Snapshot> {
        let mut bytes = vec![0; self.bytes];
        memory.read(self.address, &mut bytes).map(|()| Snapshot { bytes, width: self.width })
    }

    /// Of the same size, and the same in the first so many bytes.
    #[inline]
    pub fn is_like(self, memory: &mut impl Memory, copy: &Snapshot, bytes: usize) -> bool {
        const PIECE: usize = 128;
        let mut now = [0; PIECE];
        let is_same = |(known, address): (&[u8], _)| {
            let now = &mut now[..known.len()];
            memory.read(address, now).is_some() && now == known
        };
        (self.bytes, self.width) == (copy.bytes.len(), copy.width)
            && (copy.bytes[..bytes.min(self.bytes)].chunks(PIECE))
                .zip((self.address..).step_by(PIECE))
                .all(is_same)
    }
}

pub struct Snapshot {
    pub bytes: Vec<u8>,
    width: usize,
}

impl Snapshot {
    pub fn text(&self) -> String {
        let mut utf8 = Vec::new();
        for unit in self.bytes.chunks_exact(self.width) {
            match unit.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte)) {
                // How Python keeps the bytes of a path that are no text in the locale.
                escaped @ 0xdc80..=0xdcff => utf8.push(escaped as u8),
                point => {
                    let letter = char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
                    utf8.extend(letter.encode_utf8(&mut [0; 4]).bytes());
                }
            }
        }
        String::from_utf8_lossy(&utf8).into_owned()
    }
}
