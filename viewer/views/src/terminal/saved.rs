//! Views in files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rankscope_outputs::{Kind, Rule};
use serde::{Deserialize, Serialize};

use super::ViewError;
use super::view::View;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The outer key tells a view from any other JSON.
#[derive(Serialize, Deserialize)]
struct Saved {
    rankscope_view: View,
}

fn failed(path: &Path, cause: impl ToString, fix: &'static str) -> ViewError {
    ViewError::File { path: path.to_owned(), cause: cause.to_string(), fix }
}

pub fn save(view: &View, path: &Path) -> Result<(), ViewError> {
    let saved = Saved { rankscope_view: view.clone() };
    Ok(Rule::default().file(path, Kind::Data)?.write_with(|file| {
        serde_json::to_writer_pretty(&mut *file, &saved)?;
        writeln!(file)
    })?)
}

pub fn load(path: &Path) -> Result<View, ViewError> {
    let (mut bytes, fix) = (Vec::new(), "name a file that the viewer's `v` key wrote");
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
        .map_err(|cause| failed(path, cause, fix))?;
    let saved = serde_json::from_str::<Saved>(&encoding_rs::UTF_8.decode(&bytes).0);
    saved.map(|saved| saved.rankscope_view).map_err(|cause| failed(path, cause, fix))
}

/// The first of `stem-1.extension`, `stem-2.extension`, … that does not exist, and the one before it.
pub fn numbered(stem: &str, extension: &str) -> [String; 2] {
    let name = |number: u32| format!("{stem}-{number}.{extension}");
    let free = (1..10_000).find(|&number| !Path::new(&name(number)).exists()).unwrap_or(1);
    [name(free), name((free - 1).max(1))]
}
