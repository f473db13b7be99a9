//! Claims outputs, and writes them. A draft is a private folder beside the output, so what is made
//! in it gets the usual permissions, and one rename puts it in place.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::OutputError;
use crate::place::{Place, check_writable, folder_of, nearest_existing, open_stream};
use crate::rule::{Kind, Rule, refuse_a_file};
use crate::temporary::{self, TempFolder};

const DRAFT_PREFIX: &str = ".rankscope-draft-";

impl Rule {
    /// A file in a folder that exists.
    pub fn file(&mut self, path: &Path, kind: Kind) -> Result<Output, OutputError> {
        let output = self.claim(path, kind)?;
        if let Place::Path(target) = &output.place {
            check_writable(folder_of(target)).map_err(OutputError::unwritable(path))?;
        }
        Ok(output)
    }

    /// Files that appear together in `dir`, which is made for them if it is missing.
    pub fn files_in(
        &mut self,
        dir: &Path,
        names: impl IntoIterator<Item = (OsString, Kind)>,
    ) -> Result<OutputSet, OutputError> {
        refuse_a_file(dir)?;
        let shown = dir.strip_prefix(".").unwrap_or(dir);
        let claim = |(name, kind)| self.claim(&shown.join(name), kind);
        let outputs = names.into_iter().map(claim).collect::<Result<Vec<_>, _>>()?;
        if outputs.iter().any(|output| output.place != Place::Stream) {
            check_writable(nearest_existing(dir)).map_err(OutputError::unwritable(dir))?;
        }
        Ok(OutputSet { dir: dir.to_owned(), outputs })
    }

    /// The folder for an import or a prediction.
    pub fn derived_trace(&mut self, dir: &Path) -> Result<TraceOutput, OutputError> {
        let place = self.check_trace(dir)?;
        self.note_claim(dir, &place)?;
        check_writable(nearest_existing(dir)).map_err(OutputError::unwritable(dir))?;
        Ok(TraceOutput { dir: dir.to_owned(), rule: self.clone() })
    }

    fn claim(&mut self, path: &Path, kind: Kind) -> Result<Output, OutputError> {
        let place = self.check(path, kind)?;
        self.note_claim(path, &place)?;
        Ok(Output { path: path.to_owned(), place, kind, rule: self.clone() })
    }
}

/// A file that the [`Rule`] allows.
pub struct Output {
    path: PathBuf,
    place: Place,
    kind: Kind,
    rule: Rule,
}

impl Output {
    /// As the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, contents: &[u8]) -> Result<(), OutputError> {
        self.write_with(|file| file.write_all(contents))
    }

    pub fn write_with(
        &self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), OutputError> {
        let failed = OutputError::unwritable(&self.path);
        let write = |file: File| {
            let mut file = BufWriter::new(file);
            fill(&mut file).and_then(|()| file.flush())
        };
        let Place::Path(target) = self.check_again()? else {
            return match open_stream(&self.path).and_then(write) {
                // A reader that stops early, such as `head`, is no error.
                Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
                written => written.map_err(failed),
            };
        };
        let folder = TempFolder::new_in(folder_of(&target), DRAFT_PREFIX).map_err(&failed)?;
        let draft = folder.path().join("new");
        File::create(&draft).and_then(write).and_then(|()| replace(&target, &draft)).map_err(failed)
    }

    /// Something else may have taken the name during the work.
    fn check_again(&self) -> Result<Place, OutputError> {
        self.rule.check(&self.path, self.kind)
    }
}

/// An old folder ends up beside the draft, and goes with it.
fn replace(target: &Path, draft: &Path) -> io::Result<()> {
    let Ok(old) = fs::metadata(target) else { return fs::rename(draft, target) };
    if old.is_dir() {
        let aside = draft.with_extension("old");
        fs::rename(target, &aside)?;
        return fs::rename(draft, target).inspect_err(|_| drop(fs::rename(aside, target)));
    }
    // Some file systems report a full disk only now, and the old file must outlive that.
    File::open(draft)?.sync_all()?;
    // Not every file system has permissions.
    let _ = fs::set_permissions(draft, old.permissions());
    fs::rename(draft, target)
}

/// Files of one folder that the [`Rule`] allows.
pub struct OutputSet {
    dir: PathBuf,
    outputs: Vec<Output>,
}

impl OutputSet {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.outputs.iter().map(Output::path)
    }

    /// The folder in which to write them, under their own names.
    pub fn draft(&self) -> Result<TempFolder, OutputError> {
        if self.outputs.iter().all(|output| output.place == Place::Stream) {
            return draft_for(&env::temp_dir());
        }
        draft_for(&self.dir)
    }

    /// The first one appears last.
    pub fn publish(&self, draft: &TempFolder) -> Result<(), OutputError> {
        let places = self.outputs.iter().map(Output::check_again).collect::<Result<Vec<_>, _>>()?;
        let draft_of =
            |output: &Output| draft.path().join(output.path.file_name().unwrap_or_default());
        let mut to_copy = Vec::new();
        temporary::without_interruption(|| {
            fs::create_dir_all(&self.dir).map_err(OutputError::unwritable(&self.dir))?;
            for (output, place) in self.outputs.iter().zip(places).rev() {
                let moved = match place {
                    Place::Path(target) => replace(&target, &draft_of(output)),
                    Place::Stream => Err(ErrorKind::CrossesDevices.into()),
                };
                match moved {
                    Err(cause) if cause.kind() == ErrorKind::CrossesDevices => to_copy.push(output),
                    moved => moved.map_err(OutputError::unwritable(&output.path))?,
                }
            }
            Ok(())
        })?;
        to_copy.into_iter().try_for_each(|output| {
            output.write_with(|file| io::copy(&mut File::open(draft_of(output))?, file).map(drop))
        })
    }
}

/// A folder for a trace that the [`Rule`] allows.
pub struct TraceOutput {
    dir: PathBuf,
    rule: Rule,
}

impl TraceOutput {
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder in which to write the tables.
    pub fn draft(&self) -> Result<TempFolder, OutputError> {
        draft_for(&self.dir)
    }

    /// For when the folder is locked: a recording may have begun there during the work.
    pub fn check_again(&self) -> Result<(), OutputError> {
        self.rule.check_trace(&self.dir).map(drop)
    }
}

fn draft_for(dir: &Path) -> Result<TempFolder, OutputError> {
    TempFolder::new_in(nearest_existing(dir), DRAFT_PREFIX).map_err(OutputError::unwritable(dir))
}
