use std::collections::BTreeMap;
use std::fs;

use parquet::data_type::{ByteArrayType, DoubleType, Int32Type};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_trace::rows::{self, Call, Matching, Message, SiteFrame, State};
use rankscope_trace::{
    FORMAT_VERSION, Meta, Name, Rank, Trace, TraceError, TraceFolder, TraceWriter, view,
    write_table,
};
use tempfile::TempDir;

fn calls(count: u64) -> impl Iterator<Item = Call> {
    (0..count).map(|call| Call {
        rank: Rank((call / 50_000) as u32),
        call,
        function: ["MPI_Send", "MPI_Recv"][call as usize % 2].into(),
        start_ns: call as i64 * 10,
        duration_ns: (call % 7 != 0).then_some(3),
        count: 1,
        peer: Some(-1),
        ..Call::default()
    })
}

fn trace_of(count: u64) -> (TempDir, Trace) {
    let dir = TempDir::new().unwrap();
    let rows = [("calls".to_owned(), write_table(dir.path(), calls(count)).unwrap())].into();
    Meta { format_version: FORMAT_VERSION, rows, ..Meta::default() }.write(dir.path()).unwrap();
    let trace = Trace::open(dir.path()).unwrap();
    (dir, trace)
}

#[test]
fn rows_come_back_and_chunks_know_their_bounds() {
    let (_dir, trace) = trace_of(100_000);
    let table = trace.table::<Call>().unwrap();
    assert!(table.read_all().unwrap().into_iter().eq(calls(100_000)));
    let last = &table.chunks()[1];
    assert_eq!((last.ranks.clone(), last.times_ns.clone()), (Rank(1)..=Rank(1), 655_360..=999_990));
    assert_eq!(last.first_row, 65_536);
    assert_eq!(table.with_chunks(|chunk| chunk.may_hold(&(0..1))).rows(), 65_536);
}

view! { Numbered of calls { call } }
view! { Timed of calls { call, start_ns, duration_ns, span_ns } with end_ns }

#[test]
fn a_view_has_its_columns_and_what_follows_from_them() {
    let (_dir, trace) = trace_of(10);
    let table = trace.table::<Timed>().unwrap();
    let chunk = &table.chunks()[0].clone();
    let found = table.read_where(chunk, |row: &Numbered| row.call >= 7).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(Timed::end_ns)), [None, Some(83), Some(93)]);
    let table = table.only_if(false, rows::calls::start_ns).only_if(true, rows::calls::call);
    assert_eq!(table.read(chunk).unwrap()[9], Timed { start_ns: 0, ..found[2] });
}

#[test]
fn a_new_trace_gets_every_table() {
    let (_dir, source) = trace_of(10);
    for (source, calls) in [(Some(&source), 10), (None, 0)] {
        let dir = TempDir::new().unwrap();
        let mut writer = TraceWriter::new(dir.path(), 0);
        writer.states.extend([State::default(); 3]);
        source.map(|source| writer.copy_rest(source)).transpose().unwrap();
        let mut rows = BTreeMap::new();
        writer.finish(&mut rows).unwrap();
        assert!(
            rows.keys().all(|table| dir.path().join(table).join("part-000000.parquet").exists())
        );
        assert_eq!((rows.len(), rows["calls"], rows["states"]), (rows::TABLES.len(), calls, 3));
        Meta { rows, ..Meta::default() }.write(dir.path()).unwrap();
        Trace::open(dir.path()).unwrap().verify().unwrap();
    }
}

#[test]
fn a_column_of_nulls_alone_still_gives_its_rows() {
    let (_dir, trace) = trace_of(10);
    view! { Cycles of calls { cycles } }
    assert_eq!(trace.table::<Cycles>().unwrap().read_all().unwrap(), [Cycles { cycles: None }; 10]);
}

#[test]
fn enums_come_back_by_name() {
    let (dir, trace) = trace_of(0);
    let rows = [Matching::Untraced, Matching::Matched]
        .map(|matching| Message { matching, ..Message::default() });
    write_table(dir.path(), rows).unwrap();
    assert_eq!(trace.table::<Message>().unwrap().read_all().unwrap(), rows);
}

#[test]
fn a_lost_file_is_noticed() {
    let (dir, trace) = trace_of(10);
    fs::remove_file(dir.path().join("calls/part-000000.parquet")).unwrap();
    assert!(matches!(trace.table::<Call>(), Err(TraceError::Damaged { .. })));
}

#[test]
fn a_newer_format_is_named_whatever_else_changed() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("meta.json"), r#"{"format_version": 99, "ranks": "changed"}"#)
        .unwrap();
    assert!(matches!(Trace::open(dir.path()), Err(TraceError::NewerFormat { found: 99, .. })));
}

#[test]
fn every_flipped_bit_is_noticed_or_harmless() {
    let (dir, trace) = trace_of(40);
    let read = || {
        Trace::open(dir.path())
            .and_then(|trace| Ok((trace.meta().clone(), trace.table::<Call>()?.read_all()?)))
    };
    let expected = (trace.meta().clone(), Vec::from_iter(calls(40)));
    for path in ["calls/part-000000.parquet", "meta.json"].map(|name| dir.path().join(name)) {
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 1 << (at % 8);
            fs::write(&path, bytes).unwrap();
            assert!(read().ok().is_none_or(|found| found == expected), "byte {at} of {path:?}");
        }
        fs::write(&path, whole).unwrap();
    }
    let windows = fs::read_to_string(dir.path().join("meta.json")).unwrap().replace('\n', "\r\n");
    fs::write(dir.path().join("meta.json"), windows).unwrap();
    assert!(read().unwrap() == expected);
}

/// A table of sites as another program might write it: with fewer columns, in many pages.
fn foreign_sites(line_type: &str, properties: WriterPropertiesBuilder) -> (TempDir, Trace) {
    let (dir, trace) = trace_of(0);
    let schema = format!("message m {{ optional binary file (UTF8); optional {line_type} line; }}");
    let properties = properties.set_write_batch_size(100).set_data_page_row_count_limit(700);
    fs::create_dir(dir.path().join("sites")).unwrap();
    let file = fs::File::create(dir.path().join("sites/data.parquet")).unwrap();
    let mut file = SerializedFileWriter::new(
        file,
        parse_message_type(&schema).unwrap().into(),
        properties.build().into(),
    )
    .unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let names = Vec::from_iter((0..3000).filter_map(file_name).map(|name| name.as_str().into()));
    let levels = Vec::from_iter((0..3000).map(|row| file_name(row).is_some().into()));
    column.typed::<ByteArrayType>().write_batch(&names, Some(&levels), None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    match line_type {
        "int32" => column.typed::<Int32Type>().write_batch(&[7; 3000], Some(&[1; 3000]), None),
        _ => column.typed::<DoubleType>().write_batch(&[7.0; 3000], Some(&[1; 3000]), None),
    }
    .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.close().unwrap();
    (dir, trace)
}

fn file_name(row: u32) -> Option<Name> {
    (row % 5 != 1).then(|| format!("é{}.c", row / 2).as_str().into())
}

#[test]
fn other_programs_strings_are_read_with_a_dictionary_or_without() {
    let builder = WriterProperties::builder;
    let version_2 = || builder().set_writer_version(WriterVersion::PARQUET_2_0);
    let overflowing = builder().set_dictionary_page_size_limit(1000);
    let plain = [builder(), version_2()].map(|builder| builder.set_dictionary_enabled(false));
    for properties in [builder(), version_2(), overflowing].into_iter().chain(plain) {
        let (_dir, trace) = foreign_sites("int32", properties);
        let frame = |row| SiteFrame { file: file_name(row), line: Some(7), ..SiteFrame::default() };
        let read = trace.table::<SiteFrame>().unwrap().read_all().unwrap();
        assert!(read.into_iter().eq((0..3000).map(frame)));
    }
}

#[test]
fn a_column_of_another_type_is_named() {
    let (_dir, trace) = foreign_sites("double", WriterProperties::builder());
    assert!(trace.verify().unwrap_err().to_string().contains("unexpected values in column `line`"));
}

#[test]
fn a_profile_is_no_trace() {
    let dir = TempDir::new().unwrap();
    Meta { profile_only: true, ..Meta::default() }.write(dir.path()).unwrap();
    let folder = TraceFolder::open(dir.path()).unwrap();
    assert!(matches!(folder.with_calls(dir.path()), Err(TraceError::ProfileOnly { .. })));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// The decoders are the `parquet` crate's.
    #[test]
    fn any_values_come_back(words in prop::collection::vec(any::<i64>(), 0..700), shift in 0..64_u32, gaps in 1..5_i64) {
        let (dir, trace) = trace_of(0);
        let maybe = |word: i64| (word % gaps != 0).then_some(word >> shift);
        let messages = Vec::from_iter(words.iter().map(|&word| Message {
            tag: (word >> shift) as i32,
            bytes: word as u64 >> shift,
            send_ns: word >> shift,
            recv_ns: maybe(word),
            any_tag: word % 3 == 0,
            ..Message::default()
        }));
        let states = Vec::from_iter(words.iter().map(|&word| State {
            thread: (word >> shift) as u32,
            name: format!("é{}", word >> shift).as_str().into(),
            ..State::default()
        }));
        write_table(dir.path(), messages.iter().copied()).unwrap();
        write_table(dir.path(), states.iter().copied()).unwrap();
        prop_assert_eq!(trace.table::<Message>().unwrap().read_all().unwrap(), messages);
        prop_assert_eq!(trace.table::<State>().unwrap().read_all().unwrap(), states);
    }
}
