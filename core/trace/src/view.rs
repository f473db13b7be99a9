//! Typed rows. A reader declares the columns that it wants, and gets a struct with no others.

use crate::Rank;
use crate::column::{Cell, Field, Layout};
use crate::column_reader::Batch;
use crate::column_writer::ColumnWriter;

/// A column of a table, such as `calls::rank`, or one derived from others, such as `calls::end_ns`.
pub trait Column {
    type Value;
}

/// A column that is in the table's files.
pub trait Stored: Column<Value: Field> {
    const NAME: &'static str;

    #[doc(hidden)]
    #[inline]
    fn blank() -> Self::Value {
        Field::blank()
    }
}

/// A row that has the column `C`, or all that `C` is derived from.
pub trait Has<C: Column> {
    fn get(&self, column: C) -> C::Value;
}

/// Some columns of one table; see [`view!`](crate::view!). The whole row is a view too.
pub trait View: Copy + Default + Send + Sync + 'static {
    /// The table's whole row.
    type Row: Row;
    const COLUMNS: &'static [&'static str];

    /// The error is the name of a malformed column.
    #[doc(hidden)]
    fn fill(rows: &mut [Self], batch: &Batch) -> Result<(), &'static str>;
}

/// A whole row of one of a trace's tables.
pub trait Row: View<Row = Self> {
    /// The table's folder.
    const TABLE: &'static str;
    /// The column of ranks that the rows are sorted by, if they are.
    const RANK_COLUMN: Option<&'static str>;
    /// The columns of times that say which part of the run a chunk covers.
    const TIME_COLUMNS: &'static [&'static str];
    #[doc(hidden)]
    const LAYOUT: &'static [Layout];

    /// The value in [`Self::RANK_COLUMN`].
    fn rank(&self) -> Option<Rank>;
    /// In the order of [`View::COLUMNS`].
    fn for_each_cell(&self, visit: impl FnMut(Option<Cell>));

    #[doc(hidden)]
    fn add_to_columns(rows: &[Self], columns: &mut [ColumnWriter]);
}

/// Declares a struct with some columns of a table. The derived columns after `with` become methods.
///
/// ```
/// rankscope_trace::view! {
///     pub TimedCall of calls { rank, start_ns, duration_ns, span_ns } with end_ns
/// }
/// ```
///
/// A column that it lacks cannot be used, not even through a derived one:
///
/// ```compile_fail,E0277
/// rankscope_trace::view! { TimedCall of calls { start_ns, duration_ns } with end_ns }
/// ```
///
/// A view converts from a reference to any other that has its columns.
#[macro_export]
macro_rules! view {
    (
        $(#[$attribute:meta])*
        $visibility:vis $view:ident of $table:ident {
            $($(#[$doc:meta])* $column:ident),+ $(,)?
        } $(with $($derived:ident),+)?
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $visibility struct $view {
            $($(#[$doc])* pub $column: $crate::rows::$table::types::$column,)+
        }

        impl Default for $view {
            #[inline]
            fn default() -> Self {
                Self { $($column: <$crate::rows::$table::$column as $crate::Stored>::blank(),)+ }
            }
        }

        impl $crate::View for $view {
            type Row = $crate::rows::$table::Row;
            const COLUMNS: &'static [&'static str] = &[$(stringify!($column),)+];

            fn fill(rows: &mut [Self], batch: &$crate::Batch) -> Result<(), &'static str> {
                $(batch.fill(stringify!($column), rows, |row, value| row.$column = value)?;)+
                Ok(())
            }
        }

        $(impl $crate::Has<$crate::rows::$table::$column> for $view {
            #[inline]
            fn get(&self, _: $crate::rows::$table::$column) -> $crate::rows::$table::types::$column {
                self.$column
            }
        })+

        impl<V: $($crate::Has<$crate::rows::$table::$column> +)+> From<&V> for $view {
            #[inline]
            fn from(row: &V) -> Self {
                Self { $($column: $crate::Has::get(row, $crate::rows::$table::$column),)+ }
            }
        }

        $(impl $view {$(
            #[inline]
            pub fn $derived(&self) -> <$crate::rows::$table::$derived as $crate::Column>::Value {
                $crate::Has::get(self, $crate::rows::$table::$derived)
            }
        )+})?
    };
}
