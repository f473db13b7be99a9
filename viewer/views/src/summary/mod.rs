//! A profile as the text that `record` and `summary` print.

mod facts;
mod sections;

use rankscope_profile::Profile;

pub(crate) use self::facts::facts;
use crate::text::{Detail, Section, WIDTH, paragraphs};

pub(crate) const TABLES: [fn(&Profile, Detail) -> Section; 7] = [
    sections::never_returned,
    sections::functions,
    sections::sites,
    sections::computation,
    sections::regions,
    sections::ranks,
    sections::pairs,
];

/// Lines of at most 80 columns, each with its newline. Unless `all`, long tables are cut.
pub fn text(profile: &Profile, all: bool) -> String {
    let tables = TABLES.map(|table| table(profile, Detail::of(all)).lines());
    paragraphs([facts::lines(profile, Detail::of(all))].into_iter().chain(tables))
}
