//! Rows in a temporary file, sorted within each rank.

use std::path::Path;

use indexmap::IndexSet;
use rankscope_trace::rows::{DeviceKind, FileName, IoOperation, StateSource, ThreadState};
use rankscope_trace::{Name, Rank, TraceError};
use rustc_hash::FxBuildHasher;

use crate::sorter::{Batch, Key, Sorted, Sorter, Words};

pub type Names = IndexSet<Name, FxBuildHasher>;

/// A field as a number; small ones take less space.
pub trait Word: Copy {
    fn pack(self, labels: &mut Names) -> u64;
    fn unpack(word: u64, labels: &Names) -> Self;
}

macro_rules! words {
    ($($type:ty: $pack:expr, $unpack:expr;)+) => {$(
        impl Word for $type {
            fn pack(self, labels: &mut Names) -> u64 {
                ($pack as fn(Self, &mut Names) -> u64)(self, labels)
            }
            fn unpack(word: u64, labels: &Names) -> Self {
                ($unpack as fn(u64, &Names) -> Self)(word, labels)
            }
        }
    )+};
}

words! {
    u64: |number, _| number, |word, _| word;
    i64: |number, _| number as u64, |word, _| word as i64;
    u32: |number, _| number.into(), |word, _| word as u32;
    i32: |number, _| number.cast_unsigned().into(), |word, _| word as i32;
    Rank: |rank, _| rank.0.into(), |word, _| Rank(word as u32);
    Name: |label, labels| labels.insert_full(label).0 as u64, |word, labels| labels[word as usize];
    bool: |flag, _| flag.into(), |word, _| word != 0;
    FileName: |path, labels| Name::from(path.as_str()).pack(labels), |word, labels| labels[word as usize].as_str().into();
    ThreadState: |state, _| state as u64, |word, _| ThreadState::ALL[word as usize];
    DeviceKind: |kind, _| kind as u64, |word, _| DeviceKind::ALL[word as usize];
    IoOperation: |operation, _| operation as u64, |word, _| IoOperation::ALL[word as usize];
    StateSource: |source, _| source as u64, |word, _| StateSource::ALL[word as usize];
}

impl<W: Word> Word for Option<W> {
    fn pack(self, labels: &mut Names) -> u64 {
        self.map_or(0, |value| value.pack(labels).wrapping_add(1))
    }
    fn unpack(word: u64, labels: &Names) -> Self {
        word.checked_sub(1).map(|word| W::unpack(word, labels))
    }
}

pub trait Spooled {
    /// `number` is the caller's to use.
    fn push(&self, spool: &mut Spool, rank: Rank, key: Key, number: u64) -> Result<(), TraceError>;
    fn unpack(words: Words, labels: &Names) -> Self;
}

/// Implements [`Spooled`] for a row; with `of TABLE`, for a new view.
macro_rules! spooled {
    ($view:ident of $table:ident $columns:tt) => {
        rankscope_trace::view! { pub $view of $table $columns }
        spooled! { $view $columns }
    };
    ($view:ident { $($column:ident),+ $(,)? }) => {
        const _: () = {
            use $crate::export::spool::{Names, Spool, Spooled, Word};
            use $crate::sorter::{Key, Words};

            impl Spooled for $view {
                fn push(&self, spool: &mut Spool, rank: Rank, key: Key, number: u64) -> Result<(), TraceError> {
                    let words = [number, $(self.$column.pack(&mut spool.labels)),+];
                    spool.push(rank, key, &words)
                }
                fn unpack(mut words: Words, labels: &Names) -> Self {
                    Self { $($column: Word::unpack(words.word(), labels)),+ }
                }
            }
        };
    };
}
pub(super) use spooled;

pub struct Spool {
    sorter: Sorter,
    batch: Batch,
    pub labels: Names,
}

/// Makes an item of a row's key, its number and its fields.
type Unpack<T> = fn(Key, u64, Words, &Names) -> T;

impl Spool {
    pub fn create_in(dir: &Path) -> Result<Self, TraceError> {
        Ok(Self {
            sorter: Sorter::create_in(dir)?,
            batch: Batch::default(),
            labels: Names::default(),
        })
    }

    #[inline]
    pub fn push(&mut self, rank: Rank, key: Key, words: &[u64]) -> Result<(), TraceError> {
        self.batch.push_words(rank.0, key, words);
        self.sorter.add_if_full(&mut self.batch)
    }

    pub fn finish(mut self) -> Result<Self, TraceError> {
        self.sorter.add(&mut std::mem::take(&mut self.batch)).map(|()| self)
    }

    pub fn read<T>(&self, rank: Rank, unpack: Unpack<T>) -> Reader<'_, T> {
        Reader { sorted: self.sorter.read(rank.0), labels: &self.labels, unpack, next: None }
    }
}

pub struct Reader<'a, T> {
    sorted: Sorted<'a>,
    labels: &'a Names,
    unpack: Unpack<T>,
    next: Option<(Key, T)>,
}

impl<T> Reader<'_, T> {
    #[inline]
    pub fn next_if(
        &mut self,
        is_due: impl FnOnce(Key) -> bool,
    ) -> Result<Option<(Key, T)>, TraceError> {
        if self.next.is_none()
            && let Some((key, mut words)) = self.sorted.next()?
        {
            self.next = Some((key, (self.unpack)(key, words.word(), words, self.labels)));
        }
        Ok(self.next.take_if(|(key, _)| is_due(*key)))
    }
}
