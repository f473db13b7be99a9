//! CUPTI's activity records. Each version of a record only adds to its end.
#![allow(unsafe_code)]

use rankscope_guest::memory::c_text;

const COPY: u32 = 1;
const FILL: u32 = 2;
const DEVICE: u32 = 8;
/// The plain kind would run kernels one at a time.
const CONCURRENT_KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
pub const KINDS: [u32; 5] = [DEVICE, CONCURRENT_KERNEL, COPY, PEER_COPY, FILL];

pub enum Record {
    Device { number: u32, uuid: u128 },
    Work(Work),
}

pub struct Work {
    /// Valid until its buffer is given back.
    pub name: &'static [u8],
    /// 0 if it has not ended.
    pub start_ns: u64,
    pub end_ns: u64,
    pub device: u32,
    pub stream: u32,
    pub correlation: u32,
    pub bytes: Option<u64>,
}

/// By CUPTI's number, as PyTorch names them. An array lies on the device.
fn copy_name(direction: u8) -> &'static str {
    match direction {
        1 | 3 => "Memcpy HtoD",
        2 | 4 => "Memcpy DtoH",
        5..=8 => "Memcpy DtoD",
        9 => "Memcpy HtoH",
        10 => "Memcpy PtoP",
        _ => "Memcpy",
    }
}

/// # Safety
/// The record has a `T` there.
unsafe fn field<T>(record: *const u8, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { record.add(offset).cast::<T>().read_unaligned() }
}

impl Record {
    /// `None` for another client's kind.
    ///
    /// # Safety
    /// `record` points to a record of CUPTI's.
    pub unsafe fn read(record: *const u8) -> Option<Self> {
        macro_rules! at {
            ($offset:expr) => {
                // SAFETY: a record of this kind has such a field there.
                unsafe { field(record, $offset) }
            };
        }
        let kind: u32 = at!(0);
        // With the offsets of the device and of the correlation.
        let (name, bytes, device, correlation) = match kind {
            DEVICE => {
                return Some(Self::Device {
                    number: at!(112),
                    uuid: u128::from_be_bytes(at!(120)),
                });
            }
            CONCURRENT_KERNEL => {
                let name = at!(104);
                // SAFETY: it is null or a string.
                (unsafe { c_text(name) }, None, 40, 92)
            }
            COPY => (copy_name(at!(4)).as_bytes(), Some(at!(8)), 32, 44),
            PEER_COPY => (copy_name(at!(4)).as_bytes(), Some(at!(8)), 32, 60),
            FILL => (&b"Memset"[..], Some(at!(8)), 32, 44),
            _ => return None,
        };
        let (start_ns, end_ns, stream) = (at!(16), at!(24), at!(device + 8));
        Some(Self::Work(Work {
            name,
            start_ns,
            end_ns,
            device: at!(device),
            stream,
            correlation: at!(correlation),
            bytes,
        }))
    }
}
