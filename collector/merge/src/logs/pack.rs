//! Packs finished logs into tar files, which spares a parallel file system their number.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::PACK;
use tar::Header;

const RECORD: u64 = 512;

/// The same for the same files.
pub fn name(paths: &[PathBuf]) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    for path in paths {
        (path.file_name(), path.metadata()?.len()).hash(&mut hasher);
    }
    Ok(format!("{:016x}.{PACK}", hasher.finish()))
}

/// Writes the files into one pack in `dir`. It is on the disk, whole, when this returns, so the
/// caller may remove them.
pub fn write(paths: &[PathBuf], dir: &Path) -> io::Result<()> {
    let name = name(paths)?;
    let partial = dir.join(format!(".{name}.partial"));
    fs::create_dir_all(dir)?;
    fill(&partial, paths)
        .and_then(|()| fs::rename(&partial, dir.join(name)))
        .inspect_err(|_| drop(fs::remove_file(&partial)))?;
    // Not every file system can sync a folder.
    let _ = File::open(dir).and_then(|dir| dir.sync_all());
    Ok(())
}

fn fill(pack: &Path, paths: &[PathBuf]) -> io::Result<()> {
    let mut builder = tar::Builder::new(io::BufWriter::with_capacity(1 << 20, File::create(pack)?));
    for path in paths {
        let (file, mut header) = (File::open(path)?, Header::new_gnu());
        let metadata = file.metadata()?;
        header.set_metadata(&metadata);
        let name = path.file_name().unwrap_or_default();
        builder.append_data(&mut header, name, file.take(metadata.len()))?;
    }
    let mut out = builder.into_inner()?;
    out.flush()?;
    out.get_ref().sync_all()
}

/// Each member's name and bytes. Unlike `tar`'s own reader, this goes on after a damaged header.
pub fn members(pack: &Path) -> io::Result<Vec<(OsString, Range<u64>)>> {
    let file = File::open(pack)?;
    let (size, mut offset, mut members) = (file.metadata()?.len(), 0, Vec::new());
    while offset + RECORD <= size {
        let mut header = Header::new_old();
        file.read_exact_at(header.as_mut_bytes(), offset)?;
        offset += RECORD;
        if let Some((name, length)) = parse(header) {
            let end = size.min(offset.saturating_add(length));
            members.push((name, offset..end));
            offset = end.next_multiple_of(RECORD);
        }
    }
    Ok(members)
}

fn parse(mut header: Header) -> Option<(OsString, u64)> {
    let stored = header.cksum().ok()?;
    header.set_cksum();
    (header.cksum().ok()? == stored).then_some(())?;
    Some((header.path().ok()?.file_name().map(OsStr::to_owned)?, header.size().ok()?))
}
