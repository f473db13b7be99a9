//! A profile as the text that `record` and `summary` print.

mod code;
mod devices;
mod facts;
mod sheets;

use itertools::chain;
use rankscope_display::table::shortened;
use rankscope_profile::Profile;
use rankscope_text::format::printable;

use self::facts::CROWDED;
pub(crate) use self::facts::facts;
pub(crate) use self::sheets::sheets;
use crate::text::{Detail, WIDTH, hanging, paragraphs};
use crate::words::LINE;

const NAME_WIDTH: usize = 10;

/// Lines of at most 80 columns, each with its newline. Unless `all`, long tables are cut.
pub fn text(profile: &Profile, all: bool) -> String {
    let facts = facts(profile, Detail::of(all)).into_iter().flat_map(|(name, value)| {
        let label = format!("{name:NAME_WIDTH$}");
        match name {
            CROWDED => hanging(&label, &value, WIDTH),
            _ => vec![label + &shortened(&printable(&value), WIDTH - NAME_WIDTH)],
        }
    });
    let tables =
        sheets(profile, Detail::of(all)).map(|sheet| sheet.sparing(LINE, WIDTH).lines(WIDTH));
    paragraphs(chain!([facts.collect()], tables))
}
