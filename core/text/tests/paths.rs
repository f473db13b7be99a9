use rankscope_text::paths::is_c_library;

#[test]
fn the_c_library_is_told_from_libraries_with_like_names() {
    for path in ["/lib/libc.so.6", "/lib64/libc-2.28.so", "libpthread.so.0", "libpthread-2.28.so"] {
        assert!(is_c_library(path), "{path}");
    }
    for path in ["/opt/libc-solver.so", "libpthreadpool.so", "/libc.d/libcfd.so"] {
        assert!(!is_c_library(path), "{path}");
    }
}
