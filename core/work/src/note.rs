//! A value in a file, which is read whole or not at all.

use std::path::Path;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let partial = path.with_extension("partial");
    fs::write(&partial, bytes)?;
    fs::rename(partial, path)
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (value, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(value).to_le_bytes() == *checksum).then(|| postcard::from_bytes(value).ok())?
}
