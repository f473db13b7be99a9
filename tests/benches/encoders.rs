//! Our Parquet encoders against the `parquet` crate's, with the same encodings and compression. Ours
//! are worth their code only while they save a fifth of a merge. The rows are those of generated
//! logs, or of the recording that is given as an argument. All runs on one core.

use std::fs::{self, File};
use std::path::Path;
use std::time::Instant;

use parquet::basic::{Compression, Encoding};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use rankscope_tests::{RingLogs, Sandbox, median};
use rankscope_trace::rows::for_each_table;
use rankscope_trace::{Row, TableVisitor, TableWriter, Trace, TraceError};

const TURNS: usize = 3;

#[derive(Default, Clone, Copy)]
struct Cost {
    seconds: f64,
    bytes: u64,
}

impl Cost {
    fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.seconds += start.elapsed().as_secs_f64();
        result
    }
}

struct Contest<'a> {
    trace: &'a Trace,
    scratch: &'a Path,
    ours: Cost,
    theirs: Cost,
}

impl TableVisitor for Contest<'_> {
    fn visit<R: Row>(&mut self) -> Result<(), TraceError> {
        let table = self.trace.table::<R>()?;
        let mut writer = TableWriter::create(self.scratch, 0)?;
        for chunk in table.chunks() {
            table.for_each_batch(chunk, |rows| {
                self.ours.time(|| rows.iter().for_each(|&row| writer.push(row).unwrap()))
            })?;
        }
        self.ours.time(|| writer.finish())?;
        let ours = self.scratch.join(R::TABLE).join("part-000000.parquet");
        let theirs = ours.with_file_name("theirs");
        rewrite(&ours, &theirs, &mut self.theirs);
        self.ours.bytes += fs::metadata(ours).unwrap().len();
        self.theirs.bytes += fs::metadata(theirs).unwrap().len();
        Ok(())
    }
}

/// The crate is favoured: it gets ready columns rather than rows, and makes no checksums.
fn rewrite(from: &Path, to: &Path, cost: &mut Cost) {
    let reader = SerializedFileReader::new(File::open(from).unwrap()).unwrap();
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_data_page_row_count_limit(usize::MAX)
        .set_dictionary_enabled(false);
    for column in reader.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        let path = column.column_path().clone();
        if column.dictionary_page_offset().is_some() {
            properties = properties.set_column_dictionary_enabled(path, true);
        } else if column.encodings().any(|used| used == Encoding::DELTA_BINARY_PACKED) {
            properties = properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
        }
    }
    let schema = reader.metadata().file_metadata().schema_descr().root_schema_ptr();
    let file = File::create(to).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, properties.build().into()).unwrap();
    for number in 0..reader.num_row_groups() {
        let source = reader.get_row_group(number).unwrap();
        let mut group = writer.next_row_group().unwrap();
        for column in 0..source.num_columns() {
            let to = cost.time(|| group.next_column()).unwrap().unwrap();
            match source.get_column_reader(column).unwrap() {
                ColumnReader::BoolColumnReader(from) => copy(from, to, cost),
                ColumnReader::Int32ColumnReader(from) => copy(from, to, cost),
                ColumnReader::Int64ColumnReader(from) => copy(from, to, cost),
                ColumnReader::ByteArrayColumnReader(from) => copy(from, to, cost),
                _ => unreachable!("no table has such a column"),
            }
        }
        cost.time(|| group.close()).unwrap();
    }
    cost.time(|| writer.close()).unwrap();
}

fn copy<T: DataType>(
    mut from: ColumnReaderImpl<T>,
    mut to: SerializedColumnWriter,
    cost: &mut Cost,
) {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    from.read_records(usize::MAX, Some(&mut levels), None, &mut values).unwrap();
    let levels = (!levels.is_empty()).then_some(&levels[..]);
    cost.time(|| to.typed::<T>().write_batch(&values, levels, None)).unwrap();
    cost.time(|| to.close()).unwrap();
}

fn main() {
    let sandbox = Sandbox::with_timeout(600);
    match std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(dir) => {
            let raw = fs::canonicalize(dir).unwrap().join("raw");
            sandbox.run(&format!("mkdir trace; cp -r '{}' trace", raw.display()));
        }
        None => RingLogs::with_calls(10_000_000, 256, 1).write(&sandbox.path("trace")),
    }
    let merge = |_| {
        sandbox.measure("env RAYON_NUM_THREADS=1 taskset -c 0 rankscope merge --force trace").1[0]
    };
    let merge_s = median(&Vec::from_iter((0..TURNS).map(merge)));
    let trace = &Trace::open(&sandbox.path("trace")).unwrap();
    let scratch = &sandbox.path("scratch");
    let turns = [(); TURNS].map(|()| {
        let mut contest =
            Contest { trace, scratch, ours: Cost::default(), theirs: Cost::default() };
        for_each_table(&mut contest).unwrap();
        [contest.ours, contest.theirs]
    });
    let [ours_s, theirs_s] = [0, 1].map(|side| median(&turns.map(|turn| turn[side].seconds)));
    let [ours_mb, theirs_mb] = turns[0].map(|cost| cost.bytes as f64 / 1e6);
    let slower_merge_s = merge_s + theirs_s - ours_s;
    println!("{} calls", trace.meta().rows["calls"]);
    println!("| Encoders | Writing, s | MB | Merge, s |");
    println!("| Ours | {ours_s:.2} | {ours_mb:.1} | {merge_s:.2} |");
    println!(
        "| The crate's | {theirs_s:.2} | {theirs_mb:.1} | {slower_merge_s:.2}, by the difference |"
    );
    println!("Ours save {:.0}% of the merge.", 100.0 * (1.0 - merge_s / slower_merge_s));
}
