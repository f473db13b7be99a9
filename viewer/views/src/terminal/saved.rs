//! Views in files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rankscope_outputs::{Kind, Rule};
use rankscope_text::decode;
use serde::{Deserialize, Serialize};

use super::error::ViewError;
use super::view::View;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The outer key tells a view from any other JSON.
#[derive(Serialize, Deserialize)]
struct Saved {
    rankscope_view: View,
}

pub fn save(view: &View, path: &Path) -> Result<(), ViewError> {
    let saved = Saved { rankscope_view: view.clone() };
    Ok(Rule::default().file(path, Kind::Data)?.write_with(|file| {
        serde_json::to_writer_pretty(&mut *file, &saved)?;
        writeln!(file)
    })?)
}

pub fn load(path: &Path) -> Result<View, ViewError> {
    let read = || -> io::Result<Saved> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(serde_json::from_str(&decode(&bytes))?)
    };
    let saved = read().map_err(|cause| ViewError::NoView { path: path.to_owned(), cause })?;
    Ok(saved.rankscope_view)
}

/// The first of `stem-1.extension`, `stem-2.extension`, … that does not exist, and the one before it.
pub fn numbered(stem: &str, extension: &str) -> (String, String) {
    let name = |number: u32| format!("{stem}-{number}.{extension}");
    let free = (1..10_000).find(|&number| !Path::new(&name(number)).exists()).unwrap_or(1);
    (name(free), name((free - 1).max(1)))
}
