//! How each field type of a row is stored in a column.

use std::convert::identity;
use std::sync::LazyLock;

use parquet::basic::Type;

use crate::Name;
use crate::values::{FileName, Rank};

/// How a column of integers is packed. Each column takes the one that was smallest on real traces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// Few distinct values.
    Dictionary,
    /// Each value is close to the one before.
    Delta,
    Plain,
}

/// How a column is stored.
pub struct Layout {
    pub name: &'static str,
    pub stored_as: Type,
    pub is_nullable: bool,
    pub packing: Packing,
}

impl Layout {
    pub const fn of<F: Field>(name: &'static str, packing: Packing) -> Self {
        Self { name, stored_as: F::Value::TYPE, is_nullable: F::NULLABLE, packing }
    }
}

/// A value, whatever its column.
#[derive(Clone, Copy)]
pub enum Cell {
    Integer(i64),
    Flag(bool),
    Text(&'static str),
}

/// One column of a batch of rows, as it is stored. Nulls have no place among the values.
#[derive(Default)]
pub struct Cells {
    /// No row is null.
    pub is_full: bool,
    /// If some are: 0 for each of those, and 1 for the others.
    pub levels: Vec<i16>,
    pub flags: Vec<bool>,
    /// Integers, or indexes into `texts`.
    pub narrow: Vec<i32>,
    pub wide: Vec<i64>,
    pub texts: Vec<Name>,
}

impl Cells {
    /// Looks at each distinct text once.
    pub fn parse<T: Copy>(&self, parse: fn(Name) -> Option<T>) -> impl Iterator<Item = Option<T>> {
        let parsed = Vec::from_iter(self.texts.iter().copied().map(parse));
        self.narrow.iter().map(move |&index| *parsed.get(index as usize)?)
    }
}

/// A value that a column can hold. Integers are signed on disk, since Spark has no others.
pub trait Value: Copy + Default {
    const TYPE: Type;
    fn cell(self) -> Cell;
    /// What is stored, or for a text, a number that stands for it.
    fn word(self) -> i64;
    #[inline]
    fn blank() -> Self {
        Self::default()
    }
    /// `None` for what is no value of this type.
    fn decode(cells: &Cells) -> impl Iterator<Item = Option<Self>>;
}

/// A field of a row: a value, or an optional one.
pub trait Field: Copy {
    type Value: Value;
    const NULLABLE: bool;
    fn blank() -> Self;
    fn into_cell(self) -> Option<Self::Value>;
    fn from_cell(cell: Option<Self::Value>) -> Option<Self>;
}

impl<V: Value> Field for V {
    type Value = V;
    const NULLABLE: bool = false;
    fn blank() -> Self {
        <V as Value>::blank()
    }
    fn into_cell(self) -> Option<V> {
        Some(self)
    }
    fn from_cell(cell: Option<V>) -> Option<Self> {
        cell
    }
}

impl<V: Value> Field for Option<V> {
    type Value = V;
    const NULLABLE: bool = true;
    fn blank() -> Self {
        None
    }
    fn into_cell(self) -> Option<V> {
        self
    }
    fn from_cell(cell: Option<V>) -> Option<Self> {
        Some(cell)
    }
}

macro_rules! integer_value {
    ($($value:ty: $type:ident in $cells:ident, $store:expr, $load:expr;)*) => {$(
        impl Value for $value {
            const TYPE: Type = Type::$type;
            #[inline]
            fn cell(self) -> Cell {
                Cell::Integer(self.word())
            }
            #[inline]
            fn word(self) -> i64 {
                $store(self).into()
            }
            #[inline]
            fn decode(cells: &Cells) -> impl Iterator<Item = Option<Self>> {
                cells.$cells.iter().copied().map($load).map(Some)
            }
        }
    )*};
}

integer_value! {
    i32: INT32 in narrow, identity, identity;
    u32: INT32 in narrow, u32::cast_signed, i32::cast_unsigned;
    Rank: INT32 in narrow, |rank: Rank| rank.0.cast_signed(), |stored| Rank(stored.cast_unsigned());
    i64: INT64 in wide, identity, identity;
    u64: INT64 in wide, u64::cast_signed, i64::cast_unsigned;
}

impl Value for bool {
    const TYPE: Type = Type::BOOLEAN;
    fn cell(self) -> Cell {
        Cell::Flag(self)
    }
    #[inline]
    fn word(self) -> i64 {
        self.into()
    }
    #[inline]
    fn decode(cells: &Cells) -> impl Iterator<Item = Option<Self>> {
        cells.flags.iter().copied().map(Some)
    }
}

impl Value for Name {
    const TYPE: Type = Type::BYTE_ARRAY;
    fn cell(self) -> Cell {
        Cell::Text(self.as_str())
    }
    #[inline]
    fn word(self) -> i64 {
        self.as_char_ptr().addr() as i64
    }
    /// Interning takes a lock, even for the empty string.
    #[inline]
    fn blank() -> Self {
        static EMPTY: LazyLock<Name> = LazyLock::new(Name::default);
        *EMPTY
    }
    #[inline]
    fn decode(cells: &Cells) -> impl Iterator<Item = Option<Self>> {
        cells.narrow.iter().map(|&index| cells.texts.get(index as usize).copied())
    }
}

impl Value for FileName {
    const TYPE: Type = Type::BYTE_ARRAY;
    fn cell(self) -> Cell {
        self.0.cell()
    }
    fn word(self) -> i64 {
        self.0.word()
    }
    fn decode(cells: &Cells) -> impl Iterator<Item = Option<Self>> {
        cells.parse(|name| Some(name.as_str().into()))
    }
}

/// Defines enums that are stored by name.
macro_rules! named_enums {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* })+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl $crate::column::Value for $name {
            const TYPE: parquet::basic::Type = parquet::basic::Type::BYTE_ARRAY;
            fn cell(self) -> $crate::Cell {
                $crate::Cell::Text(self.name())
            }
            #[inline]
            fn word(self) -> i64 {
                self as i64
            }
            #[inline]
            fn decode(cells: &$crate::column::Cells) -> impl Iterator<Item = Option<Self>> {
                cells.parse(|name| match name.as_str() { $($text => Some(Self::$variant),)* _ => None })
            }
        }
    )+};
}
pub(crate) use named_enums;
