use std::fs;

use rankscope_models::{FileFit, fit_files};

/// 2 µs and 1 GB/s, as `(bytes, microseconds)`.
const LINE: [(&str, &str); 5] =
    [("0", "2"), ("500", "2.5"), ("4000", "6"), ("64000", "66"), ("1000500", "1002.5")];

fn fit(content: impl AsRef<[u8]>, test: Option<&str>, at: &str) -> Result<FileFit, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    fit_files(&[file.path().to_owned()], test, at.parse().ok()).map_err(|error| error.to_string())
}

fn table(header: &str, row: impl Fn(&str, &str) -> String) -> String {
    format!("{header}{}", LINE.map(|(bytes, time)| row(bytes, time)).concat())
}

#[track_caller]
fn assert_reads_the_line(content: impl AsRef<[u8]>) {
    let result = fit(content, None, "8000").unwrap();
    assert_eq!(result.fit.samples, 5);
    assert!((result.fit.best_model().predicted_s.unwrap() / 10e-6 - 1.0).abs() < 1e-4);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = table("bytes,seconds\n", |bytes, time| format!("{bytes},{time}e-6\n"));
    assert_reads_the_line(&clean);
    assert_reads_the_line(
        format!("\u{feff}Run 3, on two nodes\n,\n{clean},\n").replace('\n', "\r\n"),
    );
    let utf16 = format!("\u{feff}{}", clean.replace(',', "\t"));
    assert_reads_the_line(utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_reads_the_line(table("# size  time_us\n", |bytes, time| {
        format!("{bytes:>9} {time:>9}\n")
    }));
    assert_reads_the_line("Time (µs);Bytes;\n2;0\n2,5;500\n6;4.000\n66;64.000\n1.002,5;1.000.500");
    assert_reads_the_line("bytes,us\n0,2\n500,2.5\n\"4,000\",6\n64000,66\n1000500,\"1,002.5\"");
}

#[test]
fn nothing_is_guessed() {
    for (content, cause) in [
        ("bytes,time\n8,1\n", "no line names"),
        ("", "no line names"),
        ("bytes,seconds\n8,1\n16,fast\n", "line 3: `fast` is not a time"),
        ("bytes,seconds\n8,0\n", "line 2: `0` is not a time above zero"),
        ("bytes,seconds\n8,1,5\n", "line 2 has 3 cells"),
        ("bytes;us\n8;1,234\n", "line 2: `1,234` may have"),
        ("bytes,seconds\n8,1\n", "one size only"),
        ("{\"measurements\": [", "EOF"),
    ] {
        let error = fit(content, None, "").unwrap_err();
        assert!(error.contains(cause) && error.contains("\nfix: "), "{error}");
    }
}

#[test]
fn one_test_on_one_number_of_ranks_is_fitted() {
    let content = table("test,ranks,bytes,ms\n", |bytes, time| {
        format!("a,2,{bytes},{time}\na,4,{bytes},{time}e1\nb,2,{bytes},{time}e2\n")
    });
    let latency = |test, at| {
        (fit(&content, test, at).unwrap().fit.best_model().segments[0].latency_s * 1e3).round()
    };
    assert_eq!([latency(None, ""), latency(None, "8,2"), latency(Some("B"), "")], [20., 2., 200.]);
    let result = fit(&content, None, "").unwrap();
    assert_eq!((result.other_tests, result.other_ranks), (vec!["b".to_owned()], vec![2]));
    assert!(fit(&content, Some("c"), "").unwrap_err().contains("no test `c`"));
    assert!(fit(&content, None, "8,3").unwrap_err().contains("only on [2, 4]"));
}
