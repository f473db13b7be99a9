//! Derives each table's row, schema and conversions from its declaration.

use crate::{Row, TraceError};

/// Work that is done for every table; see [`for_each_table`](crate::rows::for_each_table).
pub trait TableVisitor {
    fn visit<R: Row>(&mut self) -> Result<(), TraceError>;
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
                const LAYOUT: &'static [$crate::column::Layout] = &[
                    $($crate::column::Layout::of::<$type>(stringify!($column), $crate::column::Packing::$packing),)+
                ];

                #[inline]
                fn rank(&self) -> Option<$crate::Rank> {
                    $crate::table::optional!($(self.$rank)?)
                }

                fn for_each_cell(&self, mut visit: impl FnMut(Option<$crate::Cell>)) {
                    $(visit($crate::column::Field::into_cell(self.$column).map($crate::column::Value::cell));)+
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
