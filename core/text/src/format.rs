//! Numbers and names as people read them.

/// Text from a trace, made safe for a terminal: control and direction characters become escapes.
pub fn printable(text: &str) -> String {
    let reorders_text =
        |letter| matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || reorders_text(letter) {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// A C++ or Rust function's name, without its parameters, its template arguments and its result.
pub fn caller(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let (mut short, mut depth) = (String::new(), 0_usize);
    let mut letters = name.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            // The signs of an operator are no brackets.
            '(' | '<' | '>' | '[' | '-' if depth == 0 && short.ends_with("operator") => {
                short.push(letter);
                short.extend(letters.next_if(|next| ")<>]=".contains(*next)));
            }
            // Rust's `<Type as Trait>::method` has nothing else that names the type.
            // Python's `solve.<locals>.step` has no template.
            '<' if (short.is_empty() || short.ends_with('.')) && depth == 0 => return name,
            '(' | '<' | '[' => depth += 1,
            ')' | '>' | ']' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
    }
    let short = short.replace(" const", "");
    // Only a template's name starts with the type of its result.
    let has_result = name.contains(">(") && !short.contains("operator ");
    let own =
        short.trim_end().rsplit(' ').next().filter(|_| has_result).unwrap_or(short.trim_end());
    if own.is_empty() { name } else { own.to_owned() }
}

pub fn seconds(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

/// For what may be far below a nanosecond, such as the time of one byte.
pub fn fine_seconds(seconds: f64) -> String {
    if seconds == 0.0 {
        "0 s".to_owned()
    } else {
        scaled(seconds * 1e15, 1000.0, &["fs", "ps", "ns", "µs", "ms", "s"])
    }
}

pub fn nanoseconds(ns: i64) -> String {
    seconds(ns as f64 * 1e-9)
}

pub fn bytes(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        _ => scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"]),
    }
}

/// Without the zeros of `1.00 MiB`, for sizes that are round by nature.
pub fn round_bytes(size: u64) -> String {
    without_zeros(bytes(size))
}

pub fn without_zeros(quantity: String) -> String {
    quantity.replace(".00 ", " ").replace(".0 ", " ")
}

pub fn bandwidth(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

/// With a comma between thousands.
pub fn count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// `1 rank`, `2 ranks`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Three significant digits, in the largest unit that leaves at least 1.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= step - 0.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value.abs() {
        size if size >= 99.95 || (unit == 0 && (size - size.round()).abs() < 1e-6) => 0,
        size if size >= 9.995 => 1,
        _ => 2,
    };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        assert_eq!(
            [0, 7, 999, 1000, 12_345, 999_900].map(nanoseconds),
            ["0 ns", "7 ns", "999 ns", "1.00 µs", "12.3 µs", "1.00 ms"]
        );
        assert_eq!([1023, 1536, 5 << 30].map(bytes), ["1023 B", "1.50 KiB", "5.00 GiB"]);
        assert_eq!(count(1_002_030), "1,002,030");
    }

    #[test]
    fn only_the_name_of_a_function_is_kept() {
        for (name, short) in [
            ("main", "main"),
            ("A::f(void (*)(int)) const", "A::f"),
            ("(anonymous namespace)::g", "g"),
            (
                "void ns::Halo<std::vector<int, std::allocator<int> > >::swap<2>(int)",
                "ns::Halo::swap",
            ),
            ("A::name[abi:cxx11]() const", "A::name"),
            ("A<int>::operator()(int)", "A::operator()"),
            ("A::operator<<(int)", "A::operator<<"),
            ("f(int)::{lambda(int)#1}::operator()(int) const", "f::{lambda#1}::operator()"),
            ("solve(int) [clone ._omp_fn.0]", "solve"),
            ("<Grid as Halo>::swap", "<Grid as Halo>::swap"),
        ] {
            assert_eq!(caller(name), short);
        }
    }

    #[test]
    fn control_characters_become_escapes() {
        assert_eq!(printable("a\x1b[2J\nµ\u{202e}"), "a\\u{1b}[2J\\nµ\\u{202e}");
    }
}
