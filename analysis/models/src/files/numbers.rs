//! Numbers as spreadsheets write them.

/// The decimal mark that a cell proves. `1,234` proves none, and nor does `12`.
pub fn decimal_mark(cell: &str) -> Option<char> {
    let mark = cell.chars().rfind(|c| matches!(c, '.' | ','))?;
    let (before, after) = cell.rsplit_once(mark)?;
    if before.contains(mark) {
        return Some(other(mark));
    }
    let is_group = after.len() == 3 && after.bytes().all(|byte| byte.is_ascii_digit());
    let may_group = is_group && (1..=3).contains(&before.len()) && !before.starts_with('0');
    (!may_group).then_some(mark)
}

/// Thousands separators must come every three digits.
pub fn parse(cell: &str, decimal: char) -> Option<f64> {
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
    let groups: Vec<_> =
        whole.split([other(decimal), ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let starts_well = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
    if groups.len() > 1 && !(starts_well && groups[1..].iter().all(|group| group.len() == 3)) {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = format!("{}{point}{fraction}", groups.concat()).replace('−', "-");
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn parse_whole(cell: &str, decimal: char) -> Option<u64> {
    parse(cell, decimal).filter(|n| n.fract() == 0.0 && (0.0..1e18).contains(n)).map(|n| n as u64)
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}
