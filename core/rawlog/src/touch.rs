//! An access to a window's memory, under `--buffers`. It is logged once it is complete.

use rankscope_calls::coded_enum;

use crate::wire::{unzigzag, zigzag};

coded_enum! {
    Effect {
        Read,
        Write,
        AtomicRead,
        AtomicWrite,
        /// No access. Those that were complete at `from` were known to another call only at `until`.
        LateNews,
    }
}

/// `count` pieces of `bytes` each, which begin `stride` apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pieces {
    pub start: i64,
    pub bytes: u64,
    pub stride: u64,
    pub count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Touch {
    /// 0 for the process's own memory; the pieces then start at their addresses.
    pub window: u32,
    pub target: i32,
    pub displacement: i64,
    /// `None` for the program's own loads and stores.
    pub function: Option<u16>,
    pub site: u32,
    pub effect: Effect,
    /// Of an atomic access.
    pub datatype: u32,
    /// In ticks. It comes after the calls that returned by `from`, and before those entered from
    /// `until` on.
    pub from: u64,
    pub until: u64,
    pub pieces: Pieces,
}

impl Touch {
    pub(crate) fn words(&self, kind: u64) -> [u64; 14] {
        let Pieces { start, bytes, stride, count } = self.pieces;
        [
            kind,
            self.window.into(),
            zigzag(self.target.into()),
            zigzag(self.displacement),
            self.function.map_or(0, |id| u64::from(id) + 1),
            self.site.into(),
            self.effect as u64,
            self.datatype.into(),
            self.from,
            self.until.saturating_sub(self.from),
            zigzag(start),
            bytes,
            stride,
            count,
        ]
    }

    pub(crate) fn from_words(words: &[u64]) -> Option<Self> {
        let (&[_, window, target, displacement, function, site, effect, datatype], rest) =
            words.split_first_chunk()?;
        let &[from, length, start, bytes, stride, count] = rest.first_chunk()?;
        Some(Self {
            window: window as u32,
            target: unzigzag(target) as i32,
            displacement: unzigzag(displacement),
            function: function.checked_sub(1).map(|id| id as u16),
            site: site as u32,
            effect: Effect::from_code(effect)?,
            datatype: datatype as u32,
            from,
            until: from.saturating_add(length),
            pieces: Pieces { start: unzigzag(start), bytes, stride, count },
        })
    }
}
