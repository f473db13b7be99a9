//! A profile as the text that `record` and `summary` print.

mod facts;
mod sections;
pub(crate) mod words;

use rankscope_analysis::profile::Profile;

const WIDTH: usize = 80;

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
    let paragraphs = parts.iter().map(|part| part(profile, all)).filter(|lines| !lines.is_empty());
    paragraphs.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

fn more(hidden: usize, noun: &str) -> String {
    format!("… --all shows {}", words::counted(hidden as u64, &format!("more {noun}")))
}
