//! Writes fitted models into a machine file. Whatever else the file holds stays as it is.

use std::convert::identity;
use std::fmt;
use std::io::ErrorKind;
use std::path::Path;

use rankscope_models::{Route, Segment, Test, TestFit, TestKind};
use rankscope_outputs::{Kind, Output, Rule};
use toml_edit::visit_mut::VisitMut;
use toml_edit::{DocumentMut, Formatted, Item, TomlError, Value};

use super::fault::Fault;
use super::file::{self, MachineFile, ModelTable, SegmentTable, unlocated};
use super::values::{Bytes, Count, Rate, Seconds, Table};
use crate::SimulationError;

const NETWORK: &str = "network";
const WITHIN_NODE: &str = "within_node";
const COLLECTIVES: &str = "collectives";
const BORROWED: &str = "# Measured within a node. Save a fit between nodes here to replace it.\n";

/// A table of the file that was written.
#[derive(Debug)]
pub struct Saved {
    pub table: String,
    /// It held a model before.
    pub replaced: bool,
}

impl fmt::Display for Saved {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} [{}]", if self.replaced { "replaced" } else { "wrote" }, self.table)
    }
}

/// A machine file, or the place for a new one.
pub struct MachineOutput(Output);

impl MachineOutput {
    pub fn claim(path: &Path, rule: &mut Rule) -> Result<Self, SimulationError> {
        existing(path)?;
        Ok(Self(rule.file(path, Kind::EditedInPlace)?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn save(&self, fits: &[&TestFit]) -> Result<Vec<Saved>, SimulationError> {
        let path = self.path();
        let mut document = existing(path)?;
        let mut saved = Vec::new();
        for fit in fits {
            let is_unnamed = fit.test.name() == Test::UNNAMED;
            let keys: &[&str] = match fit.kind {
                TestKind::Message if fit.test.route() == Some(Route::WithinNode) => &[WITHIN_NODE],
                TestKind::Message => &[NETWORK],
                TestKind::Collective => &[COLLECTIVES, fit.test.name()],
                TestKind::Other if is_unnamed && fit.fit.rank_counts().len() < 2 => &[NETWORK],
                TestKind::Other if is_unnamed => &[COLLECTIVES, Test::UNNAMED],
                _ => {
                    let holds = "a machine file holds ping-pongs and collectives";
                    let cause = format!("{holds}, and `{}` is neither", fit.test);
                    let fix = "fit one of those, or leave --save out";
                    return Err(SimulationError::file(path, cause, fix));
                }
            };
            saved.push(self.fill(&mut document, keys, fit, "")?);
        }
        // A machine without a network would describe no run that has one rank per node.
        if let Some(fit) = fits.iter().find(|fit| fit.test.route() == Some(Route::WithinNode))
            && document.get(NETWORK).is_none_or(is_borrowed)
        {
            saved.push(self.fill(&mut document, &[NETWORK], fit, BORROWED)?);
        }
        self.0.write(document.to_string().as_bytes())?;
        Ok(saved)
    }

    /// Puts the model into the table that `keys` lead to, below `remark` and the fit's notes.
    fn fill(
        &self,
        document: &mut DocumentMut,
        keys: &[&str],
        fit: &TestFit,
        remark: &str,
    ) -> Result<Saved, SimulationError> {
        let mut table = document.as_table_mut();
        for key in keys {
            let item = table.entry(key).or_insert_with(toml_edit::table);
            *item = std::mem::take(item).into_table().map_or(Item::None, Item::Table);
            let no_table = || no_machine(self.path(), format!("`{key}` is no table"));
            table = item.as_table_mut().ok_or_else(no_table)?;
            table.set_implicit(true);
        }
        let replaced = table.contains_key("latency_s");
        let model = model_table(fit, keys[0] == COLLECTIVES);
        let mut model = toml_edit::ser::to_document(&model)
            .map_err(|cause| SimulationError::file(self.path(), cause, "leave --save out"))?;
        SixDigits.visit_document_mut(&mut model);
        // Not every model has these two. Other keys keep their place and their comments.
        for key in ["ranks", "bandwidth_bytes_per_s"].iter().filter(|key| !model.contains_key(key))
        {
            table.remove(key);
        }
        // What `calibrate` has measured beside another curve does not suit this one.
        ["segments", "sizes", "borrowed"].into_iter().for_each(|key| _ = table.remove(key));
        for (key, mut item) in model.into_table() {
            // A comment at the end of the line belongs to the value.
            if let (Some(Item::Value(old)), Item::Value(new)) = (table.get(&key), &mut item) {
                *new.decor_mut() = old.decor().clone();
            }
            table[&key] = item.into_array_of_tables().map_or_else(identity, Item::ArrayOfTables);
        }
        let comment = |note: &String| format!("# {}\n", note.replace(char::is_control, " "));
        if let Some(mut key) = table.key_mut("model") {
            let notes: String = fit.notes.iter().map(comment).collect();
            key.leaf_decor_mut().set_prefix(remark.to_owned() + &notes);
        }
        Ok(Saved { table: keys.join("."), replaced })
    }
}

fn is_borrowed(network: &Item) -> bool {
    let comment = || network.as_table()?.key("model")?.leaf_decor().prefix()?.as_str();
    network.get("borrowed").and_then(Item::as_bool) == Some(true)
        || comment().is_some_and(|comment| comment.contains(BORROWED))
}

fn no_machine(path: &Path, cause: String) -> SimulationError {
    let cause = format!("it exists and is no machine file: {cause}");
    SimulationError::file(path, cause, "correct it, or save under another name")
}

fn existing(path: &Path) -> Result<DocumentMut, SimulationError> {
    if path.exists() && !path.is_file() {
        return Err(no_machine(path, "not a plain file".to_owned()));
    }
    let text = match file::read_text(path) {
        Ok(text) => file::with_plain_spaces(&text),
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        Err(cause) => {
            let fix = "name a machine file that you may read and write, or a new one";
            return Err(SimulationError::file(path, cause, fix));
        }
    };
    let document: DocumentMut = text
        .parse()
        .map_err(|error: TomlError| no_machine(path, Fault::from(error).located(&text)))?;
    // Beside a key that only a machine has, an unknown one is a slip or a note, and is kept.
    let network_has = |key| document.get(NETWORK).and_then(|network| network.get(key)).is_some();
    let is_machine = ["latency_s", "bandwidth_bytes_per_s"].into_iter().any(network_has)
        || ["cpu_speed", "cores_per_node", WITHIN_NODE, COLLECTIVES]
            .iter()
            .any(|key| document.contains_key(key));
    if let Some((key, _)) =
        document.iter().find(|(key, _)| !is_machine && !MachineFile::has_key(key))
    {
        return Err(no_machine(path, format!("`{key:.60}` is no key of one")));
    }
    Ok(document)
}

fn model_table(fit: &TestFit, is_collective: bool) -> ModelTable {
    let model = fit.fit.best_model();
    let rate = |bandwidth: f64| bandwidth.is_finite().then_some(Rate(bandwidth));
    let segment = |segment: &Segment| {
        unlocated(Table(SegmentTable {
            from_bytes: Bytes(segment.from_bytes),
            latency_s: Seconds(segment.latency_s),
            bandwidth_bytes_per_s: rate(segment.bandwidth_bytes_per_s),
            scaled_latency_s: segment.scaling.map(|law| law.latency_s.into()),
            scaled_seconds_per_byte: segment.scaling.map(|law| law.seconds_per_byte.into()),
        }))
    };
    let is_one_line = matches!(model.segments[..], [Segment { scaling: None, .. }]);
    ModelTable {
        model: Some(model.name.to_string().to_lowercase()),
        holdout_error: Some(model.holdout_error),
        ranks: fit.fit.ranks.filter(|_| is_collective).map(Count),
        latency_s: Some(unlocated(Seconds(model.segments[0].latency_s))),
        bandwidth_bytes_per_s: rate(model.bandwidth()).map(unlocated),
        segments: if is_one_line {
            Vec::new()
        } else {
            model.segments.iter().map(segment).collect()
        },
        ..ModelTable::default()
    }
}

/// With an exponent, as people write such numbers.
pub(super) struct SixDigits;

impl VisitMut for SixDigits {
    fn visit_float_mut(&mut self, number: &mut Formatted<f64>) {
        if let Ok(Value::Float(short)) = format!("{:.5e}", number.value()).parse() {
            *number = short;
        }
    }
}
