//! Tells builds apart. Results are taken only from the same one, since another may have others.

use std::fs::{self, File};
use std::path::Path;

use object::{Object, ReadCache};

fn build_id(path: &Path) -> Option<Vec<u8>> {
    let file = ReadCache::new(File::open(path).ok()?);
    Some(object::File::parse(&file).ok()?.build_id().ok()??.to_vec())
}

fn build_of(program: &Path) -> Option<String> {
    let checksum = || Some(crc32fast::hash(&fs::read(program).ok()?).to_le_bytes().to_vec());
    Some(build_id(program).or_else(checksum)?.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// That of this program, even if its file has been replaced since it started.
pub fn own_build() -> Option<String> {
    build_of(Path::new("/proc/self/exe"))
}

#[test]
fn builds_of_the_same_size_differ() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let build = |bytes: &[u8]| fs::write(&file, bytes).map(|()| build_of(file.path())).unwrap();
    let (linked, id) = (fs::read("/bin/sh").unwrap(), build_id(Path::new("/bin/sh")).unwrap());
    let mut relinked = linked.clone();
    relinked[linked.windows(id.len()).position(|bytes| bytes == id).unwrap()] ^= 1;
    assert!(build(&linked) == build(&linked) && build(&linked) != build(&relinked));
    assert!(build(b"no ID 1") == build(b"no ID 1") && build(b"no ID 1") != build(b"no ID 2"));
}
