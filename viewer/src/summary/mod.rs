//! A profile as the text that `record` and `summary` print.

mod facts;
mod sections;

use rankscope_analysis::profile::Profile;

use crate::text::{WIDTH, more, paragraphs};

/// Lines of at most 80 columns, each with its newline. Unless `all`, long tables are cut.
pub fn text(profile: &Profile, all: bool) -> String {
    let parts = [
        facts::lines,
        sections::never_returned,
        sections::functions,
        sections::sites,
        sections::computation,
        sections::regions,
        sections::ranks,
        sections::pairs,
    ];
    paragraphs(parts.map(|part| part(profile, all)))
}
