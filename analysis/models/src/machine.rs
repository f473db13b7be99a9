//! Writes models into a machine file. Whatever else the file holds stays as it is.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rankscope_outputs::{Kind, Output, OutputError, Rule};
use serde::Serialize;
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};

use crate::{Segment, Term, Test, TestFit, TestKind};

/// The keys and tables at the top of a machine file.
pub const TOP_KEYS: [&str; 9] = [
    "nodes",
    "cores_per_node",
    "cpu_speed",
    "placement",
    "seed",
    NETWORK,
    WITHIN_NODE,
    "topology",
    COLLECTIVES,
];

const MOST_BYTES: u64 = 1 << 20;
const NETWORK: &str = "network";
const WITHIN_NODE: &str = "within_node";
const COLLECTIVES: &str = "collectives";
const BORROWED: &str = "# Measured within a node. Save a fit between nodes here to replace it.\n";

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error("{path}: {problem}")]
    Contents { path: PathBuf, problem: Problem },
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}\nfix: check that the folder exists, and that you may read and write there")]
    Io(#[from] io::Error),
    #[error("it exists and is no machine file: {0}\nfix: correct it, or save under another name")]
    NotMachine(String),
    #[error(
        "a machine file holds ping-pongs and collectives, and `{0}` is neither\n\
         fix: fit one of those, or leave --save out"
    )]
    WrongKind(Test),
}

/// A table of the file that was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Saved {
    pub table: String,
    /// It held a model before.
    pub replaced: bool,
}

/// A machine file, or the place for a new one.
pub struct MachineFile(Output);

impl MachineFile {
    pub fn claim(path: &Path, rule: &mut Rule) -> Result<Self, SaveError> {
        read(path).map_err(|problem| SaveError::Contents { path: path.to_owned(), problem })?;
        Ok(Self(rule.file(path, Kind::EditedInPlace)?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn save(&self, fits: &[&TestFit]) -> Result<Vec<Saved>, SaveError> {
        let (document, saved) = updated(self.path(), fits)
            .map_err(|problem| SaveError::Contents { path: self.path().to_owned(), problem })?;
        self.0.write(document.to_string().as_bytes())?;
        Ok(saved)
    }
}

fn updated(path: &Path, fits: &[&TestFit]) -> Result<(DocumentMut, Vec<Saved>), Problem> {
    let (mut document, mut saved) = (read(path)?, Vec::new());
    for fit in fits {
        let is_unnamed = fit.test.name() == Test::UNNAMED;
        let keys: &[&str] = match fit.kind {
            TestKind::Message if fit.test.name() == Test::WITHIN_NODE => &[WITHIN_NODE],
            TestKind::Message => &[NETWORK],
            TestKind::Collective => &[COLLECTIVES, fit.test.name()],
            TestKind::Other if is_unnamed && fit.fit.rank_counts().len() < 2 => &[NETWORK],
            TestKind::Other if is_unnamed => &[COLLECTIVES, Test::UNNAMED],
            _ => return Err(Problem::WrongKind(fit.test.clone())),
        };
        saved.push(fill(&mut document, keys, fit, "")?);
    }
    // A machine without a network would describe no run that has one rank per node.
    let within = fits.iter().find(|fit| fit.test.name() == Test::WITHIN_NODE);
    let is_borrowed =
        |item: &Item| item.as_table().and_then(comment).is_some_and(|it| it.contains(BORROWED));
    if let Some(fit) = within.filter(|_| document.get(NETWORK).is_none_or(is_borrowed)) {
        saved.push(fill(&mut document, &[NETWORK], fit, BORROWED)?);
    }
    Ok((document, saved))
}

fn comment(table: &Table) -> Option<&str> {
    table.key("model")?.leaf_decor().prefix()?.as_str()
}

fn read(path: &Path) -> Result<DocumentMut, Problem> {
    match fs::metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(DocumentMut::new()),
        Ok(found) if !found.is_file() || found.len() > MOST_BYTES => {
            return Err(Problem::NotMachine("not a plain file of at most 1 MiB".to_owned()));
        }
        _ => {}
    }
    let text = encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned();
    let document = text.parse().map_err(|error: toml_edit::TomlError| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        Problem::NotMachine(format!("line {line}: {}", error.message()))
    })?;
    match foreign_key(&document) {
        Some(key) => Err(Problem::NotMachine(format!("`{key:.60}` is no key of one"))),
        None => Ok(document),
    }
}

/// Beside a key that only a machine has, an unknown one is a slip or a note, and is kept.
fn foreign_key(document: &DocumentMut) -> Option<&str> {
    let is_measured = |network: &Item| {
        ["latency_s", "bandwidth_bytes_per_s"].iter().any(|key| network.get(key).is_some())
    };
    let is_machine = document.get(NETWORK).is_some_and(is_measured)
        || ["cpu_speed", "cores_per_node", WITHIN_NODE, COLLECTIVES]
            .iter()
            .any(|key| document.contains_key(key));
    document.iter().map(|(key, _)| key).find(|key| !is_machine && !TOP_KEYS.contains(key))
}

fn fill(
    document: &mut DocumentMut,
    keys: &[&str],
    fit: &TestFit,
    remark: &str,
) -> Result<Saved, Problem> {
    let mut table = document.as_table_mut();
    for key in keys {
        let item = table.entry(key).or_insert_with(toml_edit::table);
        let found = std::mem::take(item).into_table();
        *item =
            Item::Table(found.map_err(|_| Problem::NotMachine(format!("`{key}` is no table")))?);
        table = item.as_table_mut().expect("it was just made one");
        table.set_implicit(true);
    }
    let (model, replaced) = (fit.fit.best_model(), table.contains_key("latency_s"));
    for key in ["model", "ranks", "bandwidth_bytes_per_s", "segments"] {
        table.remove(key);
    }
    table["model"] = value(model.name.to_string().to_lowercase());
    let notes = fit.notes.iter().map(|note| format!("# {}\n", note.replace(char::is_control, " ")));
    let prefix = remark.to_owned() + &notes.collect::<String>();
    table.key_mut("model").into_iter().for_each(|mut key| key.leaf_decor_mut().set_prefix(&prefix));
    table["holdout_error"] = value(number(model.holdout_error));
    if let Some(ranks) = fit.fit.ranks.filter(|_| keys[0] == COLLECTIVES) {
        table["ranks"] = value(i64::from(ranks));
    }
    put_line(table, model.segments[0].latency_s, model.bandwidth());
    if model.segments.len() > 1 || model.segments[0].scaling.is_some() {
        table["segments"] =
            Item::ArrayOfTables(ArrayOfTables::from_iter(model.segments.iter().map(segment)));
    }
    Ok(Saved { table: keys.join("."), replaced })
}

fn put_line(table: &mut dyn TableLike, latency_s: f64, bandwidth: f64) {
    table.insert("latency_s", value(number(latency_s)));
    if bandwidth.is_finite() {
        table.insert("bandwidth_bytes_per_s", value(number(bandwidth)));
    }
}

fn segment(segment: &Segment) -> Table {
    let mut table = Table::new();
    table["from_bytes"] = value(segment.from_bytes.min(i64::MAX as u64) as i64);
    put_line(&mut table, segment.latency_s, segment.bandwidth_bytes_per_s);
    let term = |term: Term| {
        let growth = serde_json::to_value(term.growth).unwrap_or_default();
        let growth = Value::from(growth.as_str().unwrap_or_default());
        let keys =
            [("base", number(term.base)), ("factor", number(term.factor)), ("growth", growth)];
        let from = term.from_ranks.map(|ranks| ("from_ranks", i64::from(ranks).into()));
        value(InlineTable::from_iter(keys.into_iter().chain(from)))
    };
    if let Some(law) = segment.scaling {
        table["scaled_latency_s"] = term(law.latency_s);
        table["scaled_seconds_per_byte"] = term(law.seconds_per_byte);
    }
    table
}

/// Six digits and an exponent, as people write such numbers.
fn number(number: f64) -> Value {
    format!("{number:.5e}").parse().unwrap_or_else(|_| number.into())
}
