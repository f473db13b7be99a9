//! Results as text, CSV or JSON.

use std::io::{self, Write};

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_display::table::{self, Column};
use serde::Serialize;

use crate::error::Result;
use crate::job::ROOT;

pub trait Report: Serialize {
    fn text(&self) -> String;

    /// The rows of the CSV.
    fn records(&self) -> impl Iterator<Item = impl Serialize> {
        [self].into_iter()
    }
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Format {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Print the result as CSV
    #[arg(long, global = true, conflicts_with = "json")]
    csv: bool,
}

/// Silent on all ranks but 0.
pub struct Printer(Option<Format>);

impl Printer {
    pub fn new(world: &SimpleCommunicator, format: Format) -> Self {
        Self((world.rank() == ROOT).then_some(format))
    }

    pub fn print(&self, report: impl Report) -> Result<()> {
        let Some(format) = self.0 else { return Ok(()) };
        let text = match format {
            Format { json: true, .. } => {
                serde_json::to_string_pretty(&report).map_err(io::Error::from)? + "\n"
            }
            Format { csv: true, .. } => csv(&report)?,
            _ => report.text(),
        };
        match io::stdout().write_all(text.as_bytes()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause.into()),
            _ => Ok(()),
        }
    }
}

fn csv(report: &impl Report) -> io::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    report.records().try_for_each(|record| writer.serialize(record))?;
    writer.flush()?;
    // What `rankscope fit` documents as the name of that column.
    Ok(String::from_utf8_lossy(writer.get_ref()).replacen(",time_s,", ",seconds,", 1))
}

/// A column, and how a row fills it.
pub type Field<Row> = (Column, fn(&Row) -> String);

/// All but the table starts with `#`, so that `rankscope fit` and plotting tools pass over it.
pub fn commented_table<Row>(title: &str, fields: &[Field<Row>], rows: &[Row]) -> String {
    let columns = Vec::from_iter(fields.iter().map(|field| field.0));
    let cells = |row| fields.iter().map(|(_, cell)| cell(row)).collect();
    let lines = table::lines(&columns, &Vec::from_iter(rows.iter().map(cells)), u16::MAX.into());
    format!("# {title}\n{}\n", lines.join("\n"))
}

/// To follow a [`commented_table`].
pub fn crowding_note(oversubscribed: bool) -> &'static str {
    let note = "# Ranks outnumber processors, so the times include waiting for one.\n";
    if oversubscribed { note } else { "" }
}

pub fn milliseconds(seconds: f64) -> String {
    format!("{:.3} ms", seconds * 1e3)
}

/// A name and its value on each line.
pub fn facts(facts: &[(&str, String)]) -> String {
    let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    facts.iter().map(|(name, value)| format!("{name:width$}  {value}\n")).collect()
}

/// As it is typed on the command line.
pub fn name_of(value: &impl clap::ValueEnum) -> String {
    value.to_possible_value().unwrap_or_default().get_name().to_owned()
}
