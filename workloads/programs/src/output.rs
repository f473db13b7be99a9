//! Results as text, CSV or JSON.

use std::io::{self, Write};

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_display::table::{self, Column};
use serde::Serialize;

use crate::error::WorkloadError;
use crate::job::ROOT;

pub trait Report: Serialize {
    fn text(&self) -> String;
    /// The rows of the CSV.
    fn records(&self) -> impl Iterator<Item = impl Serialize>;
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

impl Format {
    pub fn printer(self, world: &SimpleCommunicator) -> Printer {
        Printer((world.rank() == ROOT).then_some(self))
    }
}

/// Silent on all ranks but 0.
pub struct Printer(Option<Format>);

impl Printer {
    pub fn print(&self, report: Option<impl Report>) -> Result<(), WorkloadError> {
        let (Some(format), Some(report)) = (self.0, report) else { return Ok(()) };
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

/// All but the table starts with `#`, so that `rankscope fit` and plotting tools pass over it.
pub fn commented_table(
    title: &str,
    columns: &[Column],
    rows: impl Iterator<Item = Vec<String>>,
    notes: &[String],
) -> String {
    let mut lines = vec![format!("# {title}")];
    lines.extend(table::lines(columns, &rows.collect::<Vec<_>>(), usize::from(u16::MAX)));
    lines.extend(notes.iter().map(|note| format!("# {note}")));
    lines.join("\n") + "\n"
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
