//! Decides what may be replaced.

use std::fs;
use std::path::{Path, PathBuf};

use crate::place::{Place, check_writable};
use crate::trace_folder::{self, Holding};
use crate::{OutputError, inputs, marks};

const IS_INPUT: &str = "it is an input of this command, which is never replaced";
const OTHER_NAME: &str = "pick another name";
const OTHER_FOLDER: &str = "give -o another folder";

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Picture,
    Report,
    ManPage,
    /// A file whose contents the caller checks, and keeps.
    EditedInPlace,
    /// Any other file. Nothing tells ours from the user's.
    Data,
    /// A folder of files with these extensions. One with anything else is never replaced.
    DataFolder(&'static [&'static str]),
}

/// What one command may replace. The default is for a place with no `--force` to offer.
#[derive(Clone, Default)]
pub struct Rule {
    force: Option<bool>,
    inputs: Vec<PathBuf>,
    input_traces: Vec<PathBuf>,
    claimed: Vec<PathBuf>,
}

impl Rule {
    pub fn new(force: bool) -> Self {
        Self { force: Some(force), ..Self::default() }
    }

    /// Files that the command reads, and folders that it reads everything in.
    pub fn reading(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.inputs.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    pub fn reading_trace(mut self, dir: &Path) -> Self {
        self.input_traces.push(dir.to_owned());
        self.reading(trace_folder::own_names().map(|name| dir.join(name)))
    }

    pub(crate) fn note_claim(&mut self, path: &Path, place: &Place) -> Result<(), OutputError> {
        let Place::Path(target) = place else { return Ok(()) };
        if self.claimed.contains(target) {
            let cause = "two outputs would go there";
            return Err(OutputError::refused(path, cause, "give them different names"));
        }
        self.claimed.push(target.clone());
        Ok(())
    }

    pub(crate) fn check(&self, path: &Path, kind: Kind) -> Result<Place, OutputError> {
        let refuse = |cause: &str| Err(OutputError::refused(path, cause, OTHER_NAME));
        let names_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if names_folder && !matches!(kind, Kind::DataFolder(_)) {
            return refuse("this is a folder, and the output is a file");
        } else if inputs::would_be_replaced(&self.inputs, path) {
            return refuse(IS_INPUT);
        }
        let place = place_outside_traces(path)?;
        let (Place::Path(_), Ok(found)) = (&place, fs::metadata(path)) else { return Ok(place) };
        let (is_ours, cause) = match kind {
            Kind::DataFolder(extensions) if holds_only(path, extensions) => (false, "it exists"),
            Kind::DataFolder(_) => return refuse("it exists, and no export has made it"),
            _ if !found.is_file() => return refuse("this is not a plain file"),
            Kind::Picture => (marks::is_picture(path), "it exists, and is not a picture of ours"),
            Kind::Report => (marks::is_report(path), "it exists, and is not a report"),
            Kind::ManPage => (marks::is_man_page(path), "it exists, and is not a page of ours"),
            Kind::EditedInPlace => {
                return check_writable(path).map(|()| place).map_err(OutputError::unwritable(path));
            }
            Kind::Data => (false, "it exists"),
        };
        if !(is_ours || (found.is_file() && found.len() == 0)) {
            self.require_force(path, cause)?;
        } else if check_writable(path).is_err() {
            self.require_force(path, "it is write-protected")?;
        }
        Ok(place)
    }

    pub(crate) fn check_trace(&self, dir: &Path) -> Result<Place, OutputError> {
        refuse_a_file(dir)?;
        let place = place_outside_traces(dir)?;
        let is_input = fs::metadata(dir).is_ok_and(|found| {
            self.input_traces.iter().any(|input| inputs::leads_to(input, &found))
        });
        let is_prediction = || {
            self.input_traces.iter().any(|input| trace_folder::is_unmarked_prediction(dir, input))
        };
        match trace_folder::holding(dir) {
            _ if is_input => Err(OutputError::refused(dir, IS_INPUT, OTHER_FOLDER)),
            Holding::Nothing => Ok(place),
            Holding::InTheWay(file) => {
                Err(OutputError::refused(&file, "the new trace would replace it", OTHER_FOLDER))
            }
            Holding::Recorded if !is_prediction() => {
                let cause = "it holds a recorded trace, which only `record` and `simulate` replace";
                Err(OutputError::refused(dir, cause, "give -o another folder, or remove this one"))
            }
            Holding::Recorded | Holding::Derived => {
                self.require_force(dir, "it holds a trace").map(|()| place)
            }
        }
    }

    fn require_force(&self, path: &Path, cause: &str) -> Result<(), OutputError> {
        let fix = match self.force {
            Some(true) => return Ok(()),
            Some(false) => "pick another name, or replace it with --force",
            None => "name a new file",
        };
        Err(OutputError::refused(path, cause, fix))
    }
}

pub(crate) fn refuse_a_file(dir: &Path) -> Result<(), OutputError> {
    if dir.exists() && !dir.is_dir() {
        let cause = "this is a file, and the output is a folder";
        return Err(OutputError::refused(dir, cause, OTHER_NAME));
    }
    Ok(())
}

fn place_outside_traces(path: &Path) -> Result<Place, OutputError> {
    let place = Place::of(path).map_err(OutputError::unwritable(path))?;
    // Under both names, since a trace's own folders may be links too.
    if let Place::Path(target) = &place
        && let Some(trace) = trace_folder::owner(path).or_else(|| trace_folder::owner(target))
    {
        let cause = format!("this place belongs to the trace in {}", trace.display());
        return Err(OutputError::refused(path, cause, OTHER_NAME));
    }
    Ok(place)
}

fn holds_only(folder: &Path, extensions: &[&str]) -> bool {
    let is_expected = |entry: fs::DirEntry| {
        let path = entry.path();
        !path.is_dir() && extensions.iter().any(|wanted| path.extension() == Some(wanted.as_ref()))
    };
    !folder.is_symlink()
        && fs::read_dir(folder)
            .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_expected)))
}
