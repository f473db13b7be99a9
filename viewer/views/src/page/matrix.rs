//! The communication matrix as squares.

use rankscope_profile::{Matrix, Profile, Transfers};
use rankscope_text::format::{bytes, count};

use crate::words;

const LABELS: usize = 8;

pub struct MatrixPart {
    pub title: &'static str,
    pub side: usize,
    pub squares: Vec<Square>,
    /// Each with its row and column.
    pub labels: Vec<(usize, usize)>,
    pub caption: String,
}

pub struct Square {
    pub row: usize,
    pub column: usize,
    pub opacity: String,
    pub tip: String,
}

impl MatrixPart {
    /// `None` without any.
    pub fn new(profile: &Profile, transfers: Transfers, most_side: usize) -> Option<Self> {
        let matrix = Matrix::of(profile, transfers, most_side);
        let side = matrix.side();
        let peak = Some(matrix.peak()).filter(|peak| peak.count > 0)?;
        let name = |group| match matrix.ranks(group).into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}–{last}"),
        };
        let square = |at: usize| {
            let (row, column) = (at / side, at % side);
            let traffic = Some(matrix.cell(row, column)).filter(|traffic| traffic.count > 0)?;
            let opacity = 0.1 + 0.9 * traffic.bytes as f64 / peak.bytes.max(1) as f64;
            let amount = format!("{} in {}", bytes(traffic.bytes), count(traffic.count));
            let tip = format!("{} → {}: {amount}", name(row), name(column));
            Some(Square { row, column, opacity: format!("{opacity:.2}"), tip })
        };
        let labelled = (0..side).step_by(side.div_ceil(LABELS));
        let groups = match matrix.group_size() {
            1 => String::new(),
            size => format!(", in groups of {size} ranks"),
        };
        Some(Self {
            title: words::transfers(transfers),
            side,
            squares: (0..side * side).filter_map(square).collect(),
            labels: labelled.map(|at| (at, *matrix.ranks(at).start())).collect(),
            caption: format!(
                "Rows send and columns receive{groups}. The darkest square has {}; a white one has none.",
                bytes(peak.bytes)
            ),
        })
    }
}
