//! The record of one operation on a file, or of a folded run of small ones.

use rankscope_calls::coded_enum;

coded_enum! {
    Operation {
        Read,
        Write,
        Open,
        Close,
        Sync,
        Metadata,
    }
}

/// What the operations of a run have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Purpose {
    /// The number of its name.
    pub file: u32,
    pub operation: Operation,
    /// MPI does it for a call such as `MPI_File_write`.
    pub in_mpi: bool,
}

impl Purpose {
    #[inline(always)]
    pub fn code(self) -> u32 {
        self.file << 4 | u32::from(self.in_mpi) << 3 | self.operation as u32
    }

    pub fn from_code(code: u32) -> Option<Self> {
        let operation = Operation::from_code((code & 7).into())?;
        Some(Self { file: code >> 4, operation, in_mpi: code & 8 != 0 })
    }
}

/// What grows with a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Amounts {
    pub count: u64,
    pub inside_ticks: u64,
    /// From the first one's entry to the last one's return.
    pub span_ticks: u64,
    pub bytes: u64,
}

impl Amounts {
    #[inline(always)]
    pub fn words(self) -> [u64; 4] {
        [self.count, self.inside_ticks, self.span_ticks, self.bytes]
    }
}

/// The record's time is the first operation's return.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileAccess {
    pub purpose: Purpose,
    pub site: u32,
    pub offset: Option<u64>,
    /// How long the first operation took.
    pub first_ticks: u64,
    pub amounts: Amounts,
}

impl FileAccess {
    /// The amounts come last, so that they can be [updated](crate::Encoder::update).
    pub(crate) fn words(&self, kind: u64) -> [u64; 9] {
        let (purpose, site) = (self.purpose.code().into(), self.site.into());
        let offset = self.offset.map_or(0, |offset| offset.wrapping_add(1));
        let [count, inside, span, bytes] = self.amounts.words();
        [kind, purpose, site, offset, self.first_ticks, count, inside, span, bytes]
    }

    pub(crate) fn from_words(words: &[u64]) -> Option<Self> {
        let &[_, purpose, site, offset, first_ticks, count, inside_ticks, span_ticks, bytes] =
            words.first_chunk()?;
        Some(Self {
            purpose: Purpose::from_code(purpose as u32)?,
            site: site as u32,
            offset: offset.checked_sub(1),
            first_ticks,
            amounts: Amounts { count, inside_ticks, span_ticks, bytes },
        })
    }
}
