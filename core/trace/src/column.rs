//! How each field type of a row is stored in a column.

use std::sync::LazyLock;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Int32Type, Int64Type};

use crate::rows::FileName;
use crate::{Label, Rank};

/// A value, whatever its column.
#[derive(Clone, Copy)]
pub enum Cell {
    Integer(i64),
    Flag(bool),
    Text(&'static str),
}

/// A value that a column can hold. Integers are signed on disk, since Spark has no others.
pub trait Value: Copy + Default {
    fn data_type() -> DataType;
    fn cell(self) -> Cell;
    /// What is stored, or for a text, a number that stands for it.
    fn word(self) -> i64;
    #[inline]
    fn blank() -> Self {
        Self::default()
    }
    /// Visits each element in turn; `None` if the array holds anything but this type's values.
    fn decode(array: &dyn Array, visit: impl FnMut(Option<Self>)) -> Option<()>;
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

/// The columns that were read of some consecutive rows.
pub struct Batch(pub(crate) RecordBatch);

impl Batch {
    /// Does nothing if the column was not read.
    pub fn fill<R, F: Field>(
        &self,
        column: &'static str,
        rows: &mut [R],
        set: impl Fn(&mut R, F),
    ) -> Result<(), &'static str> {
        let Some(array) = self.0.column_by_name(column) else { return Ok(()) };
        let mut rows = rows.iter_mut();
        let mut well_formed = true;
        F::Value::decode(array, |cell| match (rows.next(), F::from_cell(cell)) {
            (Some(row), Some(value)) => set(row, value),
            _ => well_formed = false,
        })
        .filter(|()| well_formed)
        .ok_or(column)
    }
}

macro_rules! integer_value {
    ($($value:ty: $arrow:ty, $data_type:ident, $store:expr, $load:expr;)*) => {$(
        impl Value for $value {
            fn data_type() -> DataType {
                DataType::$data_type
            }
            #[inline]
            fn cell(self) -> Cell {
                Cell::Integer(self.word())
            }
            #[inline]
            fn word(self) -> i64 {
                let store: fn(Self) -> <$arrow as ArrowPrimitiveType>::Native = $store;
                store(self).into()
            }
            fn decode(array: &dyn Array, mut visit: impl FnMut(Option<Self>)) -> Option<()> {
                array.as_primitive_opt::<$arrow>()?.iter().for_each(|cell| visit(cell.map($load)));
                Some(())
            }
        }
    )*};
}

integer_value! {
    i32: Int32Type, Int32, |value| value, |stored| stored;
    u32: Int32Type, Int32, u32::cast_signed, i32::cast_unsigned;
    Rank: Int32Type, Int32, |rank| rank.0.cast_signed(), |stored| Rank(stored.cast_unsigned());
    i64: Int64Type, Int64, |value| value, |stored| stored;
    u64: Int64Type, Int64, u64::cast_signed, i64::cast_unsigned;
}

impl Value for bool {
    fn data_type() -> DataType {
        DataType::Boolean
    }
    fn cell(self) -> Cell {
        Cell::Flag(self)
    }
    #[inline]
    fn word(self) -> i64 {
        self.into()
    }
    fn decode(array: &dyn Array, visit: impl FnMut(Option<Self>)) -> Option<()> {
        array.as_boolean_opt()?.iter().for_each(visit);
        Some(())
    }
}

/// Plain strings to other readers; a dictionary here, so that each is looked at once per batch.
impl Value for Label {
    fn data_type() -> DataType {
        DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
    }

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
        static EMPTY: LazyLock<Label> = LazyLock::new(Label::default);
        *EMPTY
    }

    fn decode(array: &dyn Array, visit: impl FnMut(Option<Self>)) -> Option<()> {
        decode_names(array, |name| Some(Label::from(name)), visit)
    }
}

impl Value for FileName {
    fn data_type() -> DataType {
        Label::data_type()
    }
    fn cell(self) -> Cell {
        self.0.cell()
    }
    fn word(self) -> i64 {
        self.0.word()
    }
    fn decode(array: &dyn Array, visit: impl FnMut(Option<Self>)) -> Option<()> {
        decode_names(array, |name| Some(Self::from(name)), visit)
    }
}

pub fn decode_names<T: Copy>(
    array: &dyn Array,
    parse: impl Fn(&str) -> Option<T>,
    mut visit: impl FnMut(Option<T>),
) -> Option<()> {
    let dictionary = array.as_dictionary_opt::<Int32Type>()?;
    let names = dictionary.values().as_string_opt::<i32>()?;
    let parsed: Vec<Option<T>> = names.iter().map(|name| name.and_then(&parse)).collect();
    for key in dictionary.keys() {
        visit(match key {
            Some(key) => Some((*parsed.get(key as usize)?)?),
            None => None,
        });
    }
    Some(())
}

/// Declares an enum that is stored by name.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl $crate::column::Value for $name {
            fn data_type() -> arrow::datatypes::DataType {
                <$crate::Label as $crate::column::Value>::data_type()
            }
            fn cell(self) -> $crate::Cell {
                $crate::Cell::Text(self.name())
            }
            #[inline]
            fn word(self) -> i64 {
                self as i64
            }
            fn decode(array: &dyn arrow::array::Array, visit: impl FnMut(Option<Self>)) -> Option<()> {
                let parse = |name: &str| match name { $($text => Some(Self::$variant),)* _ => None };
                $crate::column::decode_names(array, parse, visit)
            }
        }
    };
}
pub(crate) use named_enum;
