//! The header that frames each block.

/// Raised only when an older collector would misread a log.
pub const LOG_VERSION: u32 = 3;
/// The largest block, header included.
pub const BLOCK_BYTES: usize = 64 << 10;
pub const HEADER_BYTES: usize = 36;
/// Where an open block keeps the number of payload bytes that are committed.
pub const LENGTH_OFFSET: usize = 24;
/// How every header starts. Readers search for it after damage.
pub const MAGIC: &[u8; 3] = b"\xf5RS";

/// Stream numbers. Threads take the ones from [`FIRST_THREAD`] on.
pub const DEFINITIONS: u32 = 0;
/// The newest clock anchors, rewritten in place while the process lives.
pub const HEARTBEAT: u32 = 1;
pub const FIRST_THREAD: u32 = 2;
/// From here on, those of threads that only use files, in step with their samples' numbers.
pub const FIRST_FILE_ONLY: u32 = FIRST_THREAD + crate::sample::WITHOUT_STREAM;
/// The [samples](crate::sample) of all threads.
pub const SAMPLES: u32 = u32::MAX;
/// An open file starts with two heartbeats of this size, written in turn so that one is always whole.
pub const HEARTBEAT_BYTES: usize = 256;

const OPEN: u8 = b'o';
const SEALED: u8 = b's';
const CHECKSUM_OFFSET: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub version: u32,
    pub stream: u32,
    /// The block's number in its stream, from 0.
    pub sequence: u32,
    /// The time that the first record's delta counts from.
    pub ticks: u64,
    pub length: u32,
    /// The payload's CRC-32; an open block has none.
    pub checksum: Option<u32>,
}

impl Header {
    pub fn open(stream: u32, sequence: u32, ticks: u64) -> Self {
        Self { version: LOG_VERSION, stream, sequence, ticks, length: 0, checksum: None }
    }

    pub fn sealed(self, payload: &[u8]) -> Self {
        Self { length: payload.len() as u32, checksum: Some(crc32fast::hash(payload)), ..self }
    }

    pub fn accepts(&self, payload: &[u8]) -> bool {
        self.checksum.is_none_or(|checksum| checksum == crc32fast::hash(payload))
    }

    pub fn to_bytes(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..3].copy_from_slice(MAGIC);
        bytes[3] = if self.checksum.is_some() { SEALED } else { OPEN };
        let Self { version, stream, sequence, ticks, length, checksum } = *self;
        let (low, high) = (ticks as u32, (ticks >> 32) as u32);
        let fields = [version, stream, sequence, low, high, length, checksum.unwrap_or(0)];
        for (place, field) in bytes[4..].chunks_exact_mut(4).zip(fields) {
            place.copy_from_slice(&field.to_le_bytes());
        }
        let checksum = own_checksum(&bytes);
        bytes[CHECKSUM_OFFSET..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// `None` unless `bytes` starts with an undamaged header. Later versions keep this layout.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; HEADER_BYTES] = bytes.first_chunk()?;
        let field = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        let header = Self {
            version: field(4),
            stream: field(8),
            sequence: field(12),
            ticks: u64::from(field(16)) | u64::from(field(20)) << 32,
            length: field(LENGTH_OFFSET),
            checksum: (bytes[3] == SEALED).then(|| field(28)),
        };
        let fits =
            header.version > LOG_VERSION || header.length as usize <= BLOCK_BYTES - HEADER_BYTES;
        (bytes.starts_with(MAGIC) && fits && field(CHECKSUM_OFFSET) == own_checksum(bytes))
            .then_some(header)
    }
}

/// An open block's length changes with every record, so its header's checksum leaves it out.
fn own_checksum(bytes: &[u8; HEADER_BYTES]) -> u32 {
    crc32fast::hash(&bytes[..if bytes[3] == SEALED { CHECKSUM_OFFSET } else { LENGTH_OFFSET }])
}
