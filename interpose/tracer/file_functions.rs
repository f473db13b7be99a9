//! The C library's functions on files, each with an expression for its `Usage`.
//!
//! `a:b` says that `a` is wrapped only if the same library defines `b`. Otherwise it may be a
//! program's own function of that name. A variadic `a` goes on to `b`, which takes a `va_list`.

pub const FILE_FUNCTIONS: &[(&str, &str)] = &[
    // Descriptors.
    ("Open(Path(0))", "open open64 __open_2 __open64_2 creat creat64"),
    ("Open(Path(0))", "mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64"),
    ("Open(Path(0))", "mkostemps mkostemps64"),
    ("Open(PathIn(0))", "openat openat64 __openat_2 __openat64_2"),
    ("Close", "close"),
    ("CloseRange", "close_range"),
    ("CloseFrom", "closefrom"),
    ("Duplicate", "dup dup2 dup3"),
    ("Control", "fcntl fcntl64"),
    ("OnDescriptor(Read, Returned(0))", "read __read_chk readv"),
    ("OnDescriptor(Write, Returned(0))", "write writev sendfile sendfile64"),
    ("OnDescriptor(Read, ReturnedAt(3))", "pread pread64 __pread_chk __pread64_chk"),
    ("OnDescriptor(Read, ReturnedAt(3))", "preadv preadv64 preadv2 preadv64v2"),
    (
        "OnDescriptor(Write, ReturnedAt(3))",
        "pwrite pwrite64 pwritev pwritev64 pwritev2 pwritev64v2",
    ),
    ("OnDescriptor(Write, Copied)", "copy_file_range"),
    ("OnDescriptor(Write, Formatted)", "vdprintf __vdprintf_chk"),
    ("OnDescriptor(Write, Formatted).listing(2)", "dprintf:vdprintf"),
    ("OnDescriptor(Write, Formatted).listing(3)", "__dprintf_chk:__vdprintf_chk"),
    ("OnDescriptor(Read, Requested)", "aio_read aio_read64"),
    ("OnDescriptor(Write, Requested)", "aio_write aio_write64"),
    ("OnDescriptor(Sync, Nothing(0))", "fsync fdatasync sync_file_range"),
    ("OnDescriptor(Metadata, Nothing(0))", "lseek lseek64 ftruncate ftruncate64 flock:rmdir"),
    (
        "OnDescriptor(Metadata, Nothing(0))",
        "fallocate fallocate64 posix_fallocate posix_fallocate64",
    ),
    ("OnDescriptor(Metadata, Nothing(0))", "fstat fstat64"),
    ("OnDescriptor(Metadata, Nothing(1))", "__fxstat __fxstat64"),
    // Names.
    ("OnName(Path(0))", "stat stat64 lstat lstat64 access:rmdir truncate:rmdir truncate64"),
    ("OnName(Path(0))", "rename unlink remove mkdir rmdir"),
    ("OnName(Path(1))", "__xstat __xstat64 __lxstat __lxstat64"),
    ("OnName(PathIn(0))", "fstatat fstatat64 statx renameat unlinkat mkdirat"),
    ("OnName(PathIn(1))", "__fxstatat __fxstatat64"),
    // Streams.
    ("OpenStream(Some(Path(0)))", "fopen fopen64"),
    ("OpenStream(None)", "tmpfile tmpfile64"),
    ("Reopen", "freopen freopen64"),
    ("CloseStream", "fclose"),
    ("OnStream(Sync, Argument(0), Flushed)", "fflush fflush_unlocked"),
    ("OnStream(Metadata, Argument(0), Moved)", "fseek fseeko fseeko64 fsetpos fsetpos64 rewind"),
    ("OnStream(Write, Argument(3), Items(1))", "fwrite fwrite_unlocked"),
    ("OnStream(Write, Argument(1), Text)", "fputs fputs_unlocked"),
    ("OnStream(Write, Output, Line)", "puts"),
    ("OnStream(Write, Argument(1), Character)", "fputc putc _IO_putc fputc_unlocked putc_unlocked"),
    ("OnStream(Write, Output, Character)", "putchar putchar_unlocked"),
    ("OnStream(Write, Argument(0), Character)", "__overflow"),
    ("OnStream(Write, Argument(0), Printed)", "vfprintf __vfprintf_chk"),
    ("OnStream(Write, Argument(0), Printed).listing(2)", "fprintf:vfprintf"),
    ("OnStream(Write, Argument(0), Printed).listing(3)", "__fprintf_chk:__vfprintf_chk"),
    ("OnStream(Write, Output, Printed)", "vprintf __vprintf_chk"),
    ("OnStream(Write, Output, Printed).listing(1)", "printf:vprintf"),
    ("OnStream(Write, Output, Printed).listing(2)", "__printf_chk:__vprintf_chk"),
    ("OnStream(Read, Argument(3), Items(1))", "fread fread_unlocked"),
    ("OnStream(Read, Argument(4), Items(2))", "__fread_chk __fread_unlocked_chk"),
    ("OnStream(Read, Argument(2), ReturnedText)", "fgets fgets_unlocked"),
    ("OnStream(Read, Argument(3), ReturnedText)", "__fgets_chk __fgets_unlocked_chk"),
    ("OnStream(Read, Argument(3), Length)", "getdelim:__getdelim __getdelim"),
    ("OnStream(Read, Argument(2), Length)", "getline:getdelim"),
    ("OnStream(Read, Argument(0), Character)", "fgetc getc _IO_getc fgetc_unlocked getc_unlocked"),
    ("OnStream(Read, Argument(0), Character)", "__uflow"),
    ("OnStream(Read, Input, Character)", "getchar getchar_unlocked"),
    ("OnStream(Read, Argument(0), Scanned)", "vfscanf __isoc99_vfscanf __isoc23_vfscanf"),
    ("OnStream(Read, Argument(0), Scanned).listing(2)", "fscanf:vfscanf"),
    ("OnStream(Read, Argument(0), Scanned).listing(2)", "__isoc99_fscanf:__isoc99_vfscanf"),
    ("OnStream(Read, Argument(0), Scanned).listing(2)", "__isoc23_fscanf:__isoc23_vfscanf"),
    ("OnStream(Read, Input, Scanned)", "vscanf __isoc99_vscanf __isoc23_vscanf"),
    ("OnStream(Read, Input, Scanned).listing(1)", "scanf:vscanf __isoc99_scanf:__isoc99_vscanf"),
    ("OnStream(Read, Input, Scanned).listing(1)", "__isoc23_scanf:__isoc23_vscanf"),
];

/// Whether the C library locks the stream for the call.
pub fn locks(name: &str) -> bool {
    !name.contains("_unlocked") && !name.ends_with("flow")
}
