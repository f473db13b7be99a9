//! Derives a table's schema and its conversions from one declaration of its row.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Field;

use crate::column::{Cell, Column, Value};
use crate::column_writer::ColumnWriter;

/// How a column of integers is packed. Each column takes the one that was smallest on real traces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// Few distinct values.
    Dictionary,
    /// Each value is close to the one before.
    Delta,
    Plain,
}

/// A row of one of a trace's tables.
pub trait Row: Copy + Default + Send + Sync {
    /// The table's folder.
    const TABLE: &'static str;
    /// The column of ranks that the rows are sorted by, if they are.
    const RANK_COLUMN: Option<&'static str>;
    /// The columns of times that say which part of the run a chunk covers.
    const TIME_COLUMNS: &'static [&'static str];
    const COLUMNS: &'static [&'static str];

    /// In the order of [`Self::COLUMNS`].
    fn for_each_cell(&self, visit: impl FnMut(Option<Cell>));

    #[doc(hidden)]
    fn fields() -> Vec<(Field, Packing)>;
    #[doc(hidden)]
    fn add_to_columns(rows: &[Self], columns: &mut [ColumnWriter]);
    /// Fills in the columns that the batch has. The error is the name of a malformed one.
    #[doc(hidden)]
    fn fill(rows: &mut [Self], batch: &RecordBatch) -> Result<(), &'static str>;
}

pub(crate) fn field<C: Column>(name: &str) -> Field {
    Field::new(name, C::Value::data_type(), C::NULLABLE)
}

pub(crate) fn cell<C: Column>(field: C) -> Option<Cell> {
    field.into_cell().map(Value::cell)
}

pub(crate) fn decode<R, C: Column>(
    rows: &mut [R],
    array: &ArrayRef,
    set: impl Fn(&mut R, C),
) -> Option<()> {
    let mut rows = rows.iter_mut();
    let mut well_formed = true;
    C::Value::decode(array, |cell| match (rows.next(), C::from_cell(cell)) {
        (Some(row), Some(value)) => set(row, value),
        _ => well_formed = false,
    })?;
    well_formed.then_some(())
}

macro_rules! table {
    (
        $(#[$doc:meta])*
        $row:ident in $table:literal, rank: $rank:expr, times: $times:expr;
        $($(#[$field_doc:meta])* $field:ident: $type:ty => $packing:ident,)*
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct $row { $($(#[$field_doc])* pub $field: $type,)* }

        impl Default for $row {
            #[inline]
            fn default() -> Self {
                Self { $($field: <$type as $crate::column::Column>::blank(),)* }
            }
        }

        impl $crate::Row for $row {
            const TABLE: &'static str = $table;
            const RANK_COLUMN: Option<&'static str> = $rank;
            const TIME_COLUMNS: &'static [&'static str] = &$times;
            const COLUMNS: &'static [&'static str] = &[$(stringify!($field),)*];

            fn for_each_cell(&self, mut visit: impl FnMut(Option<$crate::Cell>)) {
                $(visit($crate::table::cell(self.$field));)*
            }

            fn fields() -> Vec<(arrow::datatypes::Field, $crate::table::Packing)> {
                vec![$(($crate::table::field::<$type>(stringify!($field)), $crate::table::Packing::$packing),)*]
            }

            fn add_to_columns(rows: &[Self], columns: &mut [$crate::column_writer::ColumnWriter]) {
                if let [$($field,)*] = columns {
                    $($field.add(rows, |row| row.$field);)*
                }
            }

            fn fill(rows: &mut [Self], batch: &arrow::array::RecordBatch) -> Result<(), &'static str> {
                $(if let Some(array) = batch.column_by_name(stringify!($field)) {
                    $crate::table::decode(rows, array, |row, value: $type| row.$field = value)
                        .ok_or(stringify!($field))?;
                })*
                Ok(())
            }
        }
    };
}
pub(crate) use table;
