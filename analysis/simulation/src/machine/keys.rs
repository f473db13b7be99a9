//! Reads the keys of a TOML table. A fault has its place in the text, and a suggestion.

use std::ops::{Range, RangeInclusive};

use rankscope_models::machine::TOP_KEYS;
use rankscope_text::format::count;
use toml_edit::{Item, TableLike, Value};

pub struct Fault {
    pub span: Option<Range<usize>>,
    pub cause: String,
    pub fix: String,
}

#[derive(Clone, Copy)]
pub struct Keys<'a>(&'a dyn TableLike);

/// `did you mean`, or else all choices.
pub fn suggestion(word: &str, choices: &[&str]) -> String {
    let likeness = |choice: &str| strsim::jaro_winkler(&word.to_lowercase(), choice);
    match choices
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|it| likeness(it) > 0.8)
    {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use one of {}", choices.join(", ")),
    }
}

impl<'a> Keys<'a> {
    pub fn new(table: &'a dyn TableLike, known: &[&str]) -> Result<Self, Fault> {
        match table.iter().find(|(key, _)| !known.contains(key)) {
            Some((key, _)) if TOP_KEYS.contains(&key) => Err(Self(table).fault(
                key,
                "belongs to no table",
                "move it above the first [table]",
            )),
            Some((key, _)) => Err(Self(table).fault(key, "is no key here", suggestion(key, known))),
            None => Ok(Self(table)),
        }
    }

    pub fn fault(self, key: &str, cause: impl AsRef<str>, fix: impl ToString) -> Fault {
        let span = self
            .0
            .key(key)
            .and_then(|it| it.span())
            .or_else(|| self.0.iter().find_map(|(key, _)| self.0.key(key)?.span()));
        Fault { span, cause: format!("`{key:.60}` {}", cause.as_ref()), fix: fix.to_string() }
    }

    pub fn item(self, key: &str) -> Option<&'a Item> {
        self.0.get(key)
    }

    fn read<T>(
        self,
        key: &str,
        convert: impl FnOnce(&'a Item) -> Option<T>,
        wanted: impl FnOnce() -> String,
    ) -> Result<Option<T>, Fault> {
        let fault = || self.fault(key, "has an impossible value", format!("give it {}", wanted()));
        self.item(key).map(|item| convert(item).ok_or_else(fault)).transpose()
    }

    pub fn number(
        self,
        key: &str,
        range: RangeInclusive<f64>,
        example: &str,
    ) -> Result<Option<f64>, Fault> {
        let convert = |item: &Item| as_number(item.as_value()?).filter(|it| range.contains(it));
        self.read(key, convert, || {
            format!(
                "a number from {:e} to {:e}, without a unit, such as {example}",
                range.start(),
                range.end()
            )
            .replace("e0", "")
        })
    }

    pub fn whole(self, key: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, Fault> {
        self.read(
            key,
            |item| as_whole(item.as_value()?, &range),
            || format!("a whole number from {} to {}", range.start(), count(*range.end())),
        )
    }

    pub fn wholes(self, key: &str, range: RangeInclusive<u64>) -> Result<Option<Vec<u32>>, Fault> {
        let convert = |item: &Item| {
            item.as_array()?.iter().map(|it| as_whole(it, &range).map(|it| it as u32)).collect()
        };
        self.read(key, convert, || {
            format!("a list of whole numbers from {} to {}", range.start(), count(*range.end()))
        })
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>, Fault> {
        self.read(key, Item::as_bool, || "true or false".to_owned())
    }

    /// Its place among the choices.
    pub fn choice(self, key: &str, choices: &[&str]) -> Result<Option<usize>, Fault> {
        let word =
            self.read(key, Item::as_str, || format!("one of \"{}\"", choices.join("\", \"")))?;
        let find = |word: &str| {
            let place =
                choices.iter().position(|it| *it == word.to_lowercase().replace([' ', '-'], "_"));
            place.ok_or_else(|| {
                self.fault(key, format!("cannot be `{word:.60}`"), suggestion(word, choices))
            })
        };
        word.map(find).transpose()
    }

    pub fn open_table(self, key: &str) -> Result<Option<&'a dyn TableLike>, Fault> {
        self.read(key, Item::as_table_like, || {
            format!("a table: write [{key}] on a line of its own")
        })
    }

    pub fn table(self, key: &str, known: &[&str]) -> Result<Option<Self>, Fault> {
        self.open_table(key)?.map(|table| Self::new(table, known)).transpose()
    }

    pub fn tables(self, key: &str, known: &[&str]) -> Result<Vec<Self>, Fault> {
        let convert = |item: &'a Item| match item.as_array_of_tables() {
            Some(tables) => Some(tables.iter().map(|it| it as &dyn TableLike).collect()),
            None => item
                .as_array()?
                .iter()
                .map(|it| Some(it.as_inline_table()? as &dyn TableLike))
                .collect(),
        };
        let tables: Option<Vec<_>> = self.read(key, convert, || "a list of tables".to_owned())?;
        tables.into_iter().flatten().map(|table| Self::new(table, known)).collect()
    }
}

fn as_number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|it| it as f64))
}

fn as_whole(value: &Value, range: &RangeInclusive<u64>) -> Option<u64> {
    as_number(value)
        .filter(|it| it.fract() == 0.0 && *it >= 0.0)
        .map(|it| it as u64)
        .filter(|it| range.contains(it))
}
