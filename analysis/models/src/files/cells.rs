//! Splits lines into cells.

/// A space stands for any run of white space.
pub const SEPARATORS: [u8; 5] = *b",;\t| ";

/// Trimmed, and without the empty ones at the end.
pub fn split(line: &str, separator: u8) -> Vec<String> {
    let mut cells: Vec<String> = if separator == b' ' {
        line.split_whitespace().map(str::to_owned).collect()
    } else if line.contains('"') {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).delimiter(separator).buffer_capacity(line.len());
        let record = reader.from_reader(line.as_bytes()).into_records().flatten().next();
        record.iter().flatten().map(|cell| cell.trim().trim_matches('"').to_owned()).collect()
    } else {
        line.split(char::from(separator)).map(|cell| cell.trim().to_owned()).collect()
    };
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

/// The filled cells of a benchmark's row, which a spreadsheet may have saved with any separator.
pub fn of_row(line: &str) -> Vec<String> {
    let line = line.trim_matches(|c: char| c.is_whitespace() || ",;|".contains(c));
    // A message in place of the numbers may hold any mark.
    let numbers =
        line.split(|c: char| c.is_alphabetic() && !"eE".contains(c)).next().unwrap_or_default();
    let marked = b";|\t".iter().copied().find(|&mark| numbers.contains(char::from(mark)));
    let has_commas = !numbers.contains(' ')
        || [", ", ",\"", "\",", " ,"].iter().any(|mark| numbers.contains(mark));
    let mut cells = split(line, marked.unwrap_or(if has_commas { b',' } else { b' ' }));
    cells.retain(|cell| !cell.is_empty());
    match &cells[..] {
        [whole] => split(whole, b' '),
        _ => cells.iter().map(|cell| cell.trim_matches('"').to_owned()).collect(),
    }
}

/// The words of a line of text, whatever separates them.
pub fn words(line: &str) -> Vec<&str> {
    let words = line.split(|c: char| c.is_whitespace() || ",;|\"#".contains(c));
    words.filter(|word| !word.is_empty()).collect()
}

/// Without the time that a log puts in front, and the rank that `srun --label`, `mpirun
/// --tag-output` or `mpiexec -l` does.
pub fn unlabelled(line: &str) -> &str {
    let line = undated(line);
    let text = line.trim_start();
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let tagged = || Some(text.strip_prefix('[')?.split_once("]<stdout>:")?.1);
    let bracketed = || text.strip_prefix('[')?.split_once(']');
    let labelled = || text.split_once(':').filter(|(_, rest)| !rest.starts_with(char::is_numeric));
    let after_rank = |(rank, rest)| is_number(rank).then_some(rest);
    tagged().or_else(|| bracketed().or_else(labelled).and_then(after_rank)).unwrap_or(line)
}

/// `2024-05-01T10:00:00Z `, perhaps in brackets or with a space for the T.
fn undated(line: &str) -> &str {
    let text = line.strip_prefix('[').unwrap_or(line);
    let fits = |(shape, found): (u8, u8)| match shape {
        b'0' => found.is_ascii_digit(),
        b'T' => b"T ".contains(&found),
        _ => shape == found,
    };
    const SHAPE: &str = "0000-00-00T00:00:00";
    if text.len() < SHAPE.len() || !SHAPE.bytes().zip(text.bytes()).all(fits) {
        return line;
    }
    let rest = text[SHAPE.len()..]
        .trim_start_matches(|c: char| c.is_ascii_digit() || ".:+-Z]".contains(c));
    if rest.is_empty() || rest.starts_with(' ') { rest } else { line }
}

/// Without a terminal's colour codes.
pub fn uncoloured(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let code = |part: &'_ str| part.find(|c: char| c.is_ascii_alphabetic()).map_or(0, |at| at + 1);
    [first].into_iter().chain(parts.map(|part| &part[code(part)..])).collect()
}
