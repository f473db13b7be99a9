//! Derives each table's row, schema and conversions, and the list of tables, from one declaration.

use crate::column::{Cell, Field, Value};
use crate::column_writer::ColumnWriter;
use crate::{Rank, TraceError, View};

/// How a column of integers is packed. Each column takes the one that was smallest on real traces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// Few distinct values.
    Dictionary,
    /// Each value is close to the one before.
    Delta,
    Plain,
}

/// A whole row of one of a trace's tables.
pub trait Row: View<Row = Self> {
    /// The table's folder.
    const TABLE: &'static str;
    /// The column of ranks that the rows are sorted by, if they are.
    const RANK_COLUMN: Option<&'static str>;
    /// The columns of times that say which part of the run a chunk covers.
    const TIME_COLUMNS: &'static [&'static str];

    /// The value in [`Self::RANK_COLUMN`].
    fn rank(&self) -> Option<Rank>;
    /// In the order of [`View::COLUMNS`].
    fn for_each_cell(&self, visit: impl FnMut(Option<Cell>));

    #[doc(hidden)]
    fn fields() -> Vec<(arrow::datatypes::Field, Packing)>;
    #[doc(hidden)]
    fn add_to_columns(rows: &[Self], columns: &mut [ColumnWriter]);
}

/// Work that is done for every table; see [`for_each_table`](crate::rows::for_each_table).
pub trait TableVisitor {
    fn visit<R: Row>(&mut self) -> Result<(), TraceError>;
}

pub(crate) fn field<C: Field>(name: &str) -> arrow::datatypes::Field {
    arrow::datatypes::Field::new(name, C::Value::data_type(), C::NULLABLE)
}

pub(crate) fn cell<C: Field>(field: C) -> Option<Cell> {
    field.into_cell().map(Value::cell)
}

macro_rules! tables {
    ($(
        $(#[$attribute:meta])*
        $row:ident in $table:ident $(by $rank:ident)? $(at $($time:ident),+)? {
            $($(#[$doc:meta])* $column:ident: $type:ty => $packing:ident,)+
        } $(=> {$(
            $(#[$derived_doc:meta])*
            fn $derived:ident($($source:ident),+) -> $derived_type:ty $body:block
        )+})?
    )+) => {
        /// The folder of each table.
        pub const TABLES: [&str; [$(stringify!($table),)+].len()] = [$(stringify!($table),)+];

        pub fn for_each_table(visitor: &mut impl $crate::TableVisitor) -> Result<(), $crate::TraceError> {
            $(visitor.visit::<$row>()?;)+
            Ok(())
        }

        impl $crate::TraceFolder {
            /// Checks that every table has its files, and that none is cut short.
            pub fn verify(&self) -> Result<(), $crate::TraceError> {
                $(self.table::<$row>()?;)+
                Ok(())
            }
        }

        /// Writes one file of each table. Several, with different parts, can work side by side.
        pub struct TraceWriter {
            $(pub $table: $crate::Part<$row>,)+
        }

        impl TraceWriter {
            /// Readers take a table's files in the order of `part`.
            pub fn new(trace_dir: &std::path::Path, part: usize) -> Self {
                Self { $($table: $crate::Part::new(trace_dir, part),)+ }
            }

            /// Copies each table of `source` that has not been written.
            pub fn copy_rest(&mut self, source: &$crate::Trace) -> Result<(), $crate::TraceError> {
                $(if self.$table.is_untouched() {
                    self.$table.copy(source, Some)?;
                })+
                Ok(())
            }

            /// Adds each table's number of rows to `rows`, for [`Meta::rows`](crate::Meta::rows).
            pub fn finish(
                self,
                rows: &mut std::collections::BTreeMap<String, u64>,
            ) -> Result<(), $crate::TraceError> {
                $(self.$table.finish(rows)?;)+
                Ok(())
            }
        }

        $(
            #[doc = concat!("The columns of [`", stringify!($row), "`].")]
            #[allow(non_camel_case_types)]
            pub mod $table {
                pub type Row = super::$row;
                $($(#[$doc])* pub struct $column;)+
                $($($(#[$derived_doc])* pub struct $derived;)+)?

                /// For the fields of views. With `Column::Value` there, rustc 1.95 fails on some closures.
                #[doc(hidden)]
                pub mod types {
                    #[allow(unused_imports)]
                    use $crate::rows::*;
                    $(pub type $column = $type;)+
                }
            }

            $crate::view! {
                $(#[$attribute])*
                pub $row of $table { $($(#[$doc])* $column),+ } $(with $($derived),+)?
            }

            $(
                impl $crate::Column for $table::$column {
                    type Value = $type;
                }

                impl $crate::Stored for $table::$column {
                    const NAME: &'static str = stringify!($column);
                }
            )+

            $($(
                impl $crate::Column for $table::$derived {
                    type Value = $derived_type;
                }

                impl<V: $($crate::Has<$table::$source> +)+> $crate::Has<$table::$derived> for V {
                    #[inline]
                    fn get(&self, _: $table::$derived) -> $derived_type {
                        $(let $source = $crate::Has::get(self, $table::$source);)+
                        $body
                    }
                }
            )+)?

            impl $crate::Row for $row {
                const TABLE: &'static str = stringify!($table);
                const RANK_COLUMN: Option<&'static str> = $crate::table::optional!($(stringify!($rank))?);
                const TIME_COLUMNS: &'static [&'static str] = &[$($(stringify!($time),)+)?];

                #[inline]
                fn rank(&self) -> Option<$crate::Rank> {
                    $crate::table::optional!($(self.$rank)?)
                }

                fn for_each_cell(&self, mut visit: impl FnMut(Option<$crate::Cell>)) {
                    $(visit($crate::table::cell(self.$column));)+
                }

                fn fields() -> Vec<(arrow::datatypes::Field, $crate::table::Packing)> {
                    vec![$(($crate::table::field::<$type>(stringify!($column)), $crate::table::Packing::$packing),)+]
                }

                fn add_to_columns(rows: &[Self], columns: &mut [$crate::column_writer::ColumnWriter]) {
                    if let [$($column,)+] = columns {
                        $($column.add(rows, |row| row.$column);)+
                    }
                }
            }
        )+
    };
}

macro_rules! optional {
    () => {
        None
    };
    ($value:expr) => {
        Some($value)
    };
}
pub(crate) use {optional, tables};
