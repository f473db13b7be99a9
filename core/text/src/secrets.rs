//! Masks what looks like a secret in a command line or a URL. Masking twice changes nothing more.
//!
//! The tracer runs this, so it has no recursion and no floating point.

use std::borrow::Cow;
use std::ops::Range;

pub const MASK: &str = "***";

/// A name with one of these words is a secret's, unless it ends in one of [`ABOUT_A_SECRET`].
const SECRET_WORDS: &str = "password passwd passphrase secret";
const ABOUT_A_SECRET: &str =
    "file path dir stdin fd env var name prompt length len size count bits type mode";
/// Of a name in lower case, without its punctuation.
const SECRET_ENDINGS: &str = "password passwords passwd passphrase passcode secret secrets token \
    credential credentials creds authorization cookie bearer jwt apikey accesskey accesskeyid \
    secretkey privatekey authkey accountkey appkey clientkey encryptionkey licensekey masterkey \
    sessionkey sharedkey signingkey subscriptionkey";
/// Last words that ordinary options have too, as in `--pass 2`.
const AMBIGUOUS_WORDS: &str = "pass pw pwd auth pat";
/// Anywhere in a name, as in `GITHUB_TOKEN_RO`; the value then decides.
const HINTS: &str = "token auth";
const SECRET_IN_QUERY: &str = "key sig signature code";
/// First words of switches and counts, as in `--no-password` and `--max-token`.
const HARMLESS_FIRST_WORDS: &str =
    "no use ask skip enable disable without max min num n eos bos pad unk sort";
const PLAIN_VALUES: &str = "true false yes no on off none auto";
/// Options that are followed by a name, and then by its value.
const SETTERS: &str = "env genv setenv set var mca";
/// Between `Authorization:` and the secret.
const SCHEMES: &str = "bearer basic token digest negotiate";
const TOKEN_PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- xoxs- \
    xapp- sk_live_ sk_test_ rk_live_ sk-ant- sk-proj- pypi-AgE ya29. AIza";
/// Ordinary names begin like these too, as `hf_energy.inp` does.
const WEAK_TOKEN_PREFIXES: &str = "sk- hf_ npm_ eyJ AKIA ASIA";
const TOKEN_LENGTH: usize = 20;

/// The arguments are parted by NUL, as in `/proc/PID/cmdline`, or by spaces where their boundaries
/// are no longer known. In the result they are parted by spaces.
pub fn mask_command_line(line: &str) -> String {
    let (mut masked, mut copied, mut at) = (String::new(), 0, 0);
    while at < line.len() {
        let name_end = run_end(line, at, is_name_byte);
        let secret = if name_end > at {
            secret_at_name(line, at..name_end)
        } else if line.as_bytes()[at..].starts_with(b"://") {
            url_credentials(line, at + "://".len())
        } else {
            None
        };
        at = name_end.max(at + 1);
        if let Some(secret) = secret {
            masked.extend([&line[copied..secret.start], MASK]);
            (copied, at) = (secret.end, secret.end);
        }
    }
    masked.push_str(&line[copied..]);
    masked.replace('\0', " ")
}

/// A name that is no URL stays as it is.
pub fn mask_file_name(name: &str) -> Cow<'_, str> {
    if name.contains("://") { mask_command_line(name).into() } else { name.into() }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_gap(byte: u8) -> bool {
    byte == 0 || byte.is_ascii_whitespace()
}

fn is_quote(byte: u8) -> bool {
    byte == b'"' || byte == b'\''
}

fn run_end(line: &str, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + line.as_bytes()[start..].iter().take_while(|&&byte| belongs(byte)).count()
}

fn argument_end(line: &str, start: usize) -> usize {
    run_end(line, start, |byte| byte != 0)
}

fn byte_before(line: &str, at: usize) -> Option<u8> {
    line.as_bytes()[..at].last().copied()
}

fn word_before(line: &str, at: usize) -> &str {
    let is_gap = |letter: char| u8::try_from(letter).is_ok_and(is_gap);
    line[..at].trim_end_matches(is_gap).rsplit(is_gap).next().unwrap_or_default()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The run of letters itself, or the value that it names.
fn secret_at_name(line: &str, span: Range<usize>) -> Option<Range<usize>> {
    let name = &line[span.clone()];
    if is_token(name) {
        return Some(span);
    } else if name == "-----BEGIN" {
        return Some(span.start..argument_end(line, span.start));
    }
    let start = value_start(line, &span)?;
    let is_in_query = matches!(byte_before(line, span.start), Some(b'?' | b'&'))
        && word_before(line, span.start).contains('?');
    if ["-u", "--user"].contains(&name) {
        let end = value_end(line, &span, start, false);
        let (user, password) = line[start..end].split_once(':')?;
        return (!is_number(password) && !password.starts_with("//"))
            .then_some(start + user.len() + 1..end);
    }
    let is_secret = value_test(name, is_in_query)?;
    let scheme_end = run_end(line, start, is_name_byte);
    let has_scheme = is_among(SCHEMES, &line[start..scheme_end])
        && name.to_ascii_lowercase().contains("auth")
        && line.as_bytes().get(scheme_end).is_some_and(|&byte| is_gap(byte));
    let start = if has_scheme { run_end(line, scheme_end, is_gap) } else { start };
    let end = value_end(line, &span, start, is_in_query);
    // An empty argument is masked too, or the next one would later be taken for the value.
    let has_value = end > start || byte_before(line, start) == Some(0);
    (has_value && is_secret(line[start..end].trim_matches(['"', '\'']))).then_some(start..end)
}

/// After `name=`, `name:`, `"name": `, `--name ` or `-env name `.
fn value_start(line: &str, name: &Range<usize>) -> Option<usize> {
    let bytes = line.as_bytes();
    let is_blank = |byte| byte != 0 && is_gap(byte);
    let after_gap = |at| match bytes.get(at) {
        Some(0) => at + 1,
        _ => run_end(line, at, is_blank),
    };
    let after_name = run_end(line, name.end, |byte| is_quote(byte) || byte == b'\\');
    match &bytes[after_name..] {
        [b':', b'/', b'/', ..] | [b':', b':', ..] => None,
        [b'=', ..] => Some(after_name + 1),
        [b':', ..] => Some(after_gap(after_name + 1)),
        [b' ', b'=', b' ', ..] => Some(after_name + 3),
        &[next, ..] if is_gap(next) => {
            let word = &line[name.clone()];
            let is_own_word =
                byte_before(line, name.start).is_none_or(|byte| is_gap(byte) || is_quote(byte));
            let is_set = || {
                let option = word_before(line, name.start);
                option.starts_with('-') && is_among(SETTERS, option.trim_start_matches('-'))
            };
            let takes_value = is_own_word
                && (word.starts_with('-') || word.eq_ignore_ascii_case("bearer") || is_set());
            let start = after_gap(after_name);
            let next_word = &line[start..run_end(line, start, |byte| !is_gap(byte))];
            let is_option =
                next_word.starts_with("--") || (next_word.starts_with('-') && next_word.len() == 2);
            (takes_value && !is_option).then_some(start)
        }
        _ => None,
    }
}

fn value_end(line: &str, name: &Range<usize>, start: usize, is_in_query: bool) -> usize {
    let limit = argument_end(line, start);
    let before_name = byte_before(line, name.start);
    // As after `sh -c`.
    let is_script = || {
        let option = word_before(line, name.start);
        option.starts_with('-')
            && option.ends_with('c')
            && option.len() <= "-euxc".len()
            && !option.starts_with("--")
    };
    let is_masked = line[start..]
        .strip_prefix(MASK)
        .is_some_and(|rest| rest.bytes().next().is_some_and(|byte| b",}]".contains(&byte)));
    if is_masked {
        return start + MASK.len();
    } else if is_in_query {
        return run_end(line, start, |byte| !is_gap(byte) && !b"&#\"'".contains(&byte));
    } else if byte_before(line, start) == Some(0) || (before_name == Some(0) && !is_script()) {
        return limit;
    }
    // Name and value in one pair of quotes.
    let enclosing = before_name
        .filter(|&quote| is_quote(quote) && !line.as_bytes()[name.end..start].contains(&quote))
        .and_then(|quote| line[start..limit].find(char::from(quote)));
    start + enclosing.unwrap_or_else(|| shell_word_length(&line.as_bytes()[start..limit]))
}

fn shell_word_length(text: &[u8]) -> usize {
    let (mut open_quote, mut at) = (None, 0);
    while let Some(&byte) = text.get(at) {
        let next = text.get(at + 1).copied();
        let is_last = next.is_none_or(is_gap);
        match open_quote {
            Some(quote) if byte == quote && next.is_some_and(|next| b",}]".contains(&next)) => {
                return at + 1;
            }
            Some(quote) if byte == quote => open_quote = None,
            Some(b'"') | None if byte == b'\\' => at += 1,
            Some(_) => {}
            None if is_gap(byte) || (is_last && (byte == b';' || is_quote(byte)) && at > 0) => {
                break;
            }
            None if is_quote(byte) => open_quote = Some(byte),
            None => {}
        }
        at += 1;
    }
    at.min(text.len())
}

/// `None` if no value of this name is a secret.
fn value_test(name: &str, is_in_query: bool) -> Option<fn(&str) -> bool> {
    let words = words_of(name);
    let (first, last) = (words.first()?, words.last()?);
    let joined = words.concat();
    let is_variable = words.len() > 1 && !name.bytes().any(|byte| byte.is_ascii_lowercase());
    let has_hint = (words.iter().any(|word| is_among(HINTS, word)) || joined.contains("apikey"))
        && !is_among(ABOUT_A_SECRET, last);
    if words.len() > 1 && is_among(HARMLESS_FIRST_WORDS, first) || name == "PWD" {
        has_hint.then_some(|value| looks_random(value, 6) && !is_path(value))
    } else if SECRET_ENDINGS.split(' ').any(|ending| joined.ends_with(ending))
        || (words.iter().any(|word| is_among(SECRET_WORDS, word))
            && !is_among(ABOUT_A_SECRET, last))
        || (is_in_query && (is_among(SECRET_IN_QUERY, last) || is_among(AMBIGUOUS_WORDS, last)))
    {
        Some(|_| true)
    } else if has_hint || is_among(AMBIGUOUS_WORDS, last) || (last == "key" && is_variable) {
        Some(|value| !is_small_number(value) && !is_among(PLAIN_VALUES, value) && !is_path(value))
    } else if last == "key" {
        Some(|value| looks_random(value, 6) && !is_path(value) && !is_number(value))
    } else {
        None
    }
}

/// In lower case. Digits, punctuation and a capital after a small letter part them.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_ascii_whitespace().map(str::to_owned).collect()
}

fn is_number(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_digit() || b".,:+-e".contains(&byte))
}

fn is_small_number(value: &str) -> bool {
    is_number(value)
        && value.split(|letter: char| !letter.is_ascii_digit()).all(|run| run.len() < 4)
}

fn is_path(value: &str) -> bool {
    ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
}

/// It has a run of so many letters and digits, which is more than a word or a number.
fn looks_random(value: &str, length: usize) -> bool {
    value.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|run| {
        let has = |is_kind: fn(&u8) -> bool| run.as_bytes().iter().any(is_kind);
        let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
        run.len() >= length && (is_mixed || run.len() >= TOKEN_LENGTH)
    })
}

fn is_token(word: &str) -> bool {
    let begins_with = |list: &str| list.split(' ').any(|prefix| word.starts_with(prefix));
    word.len() >= TOKEN_LENGTH
        && (begins_with(TOKEN_PREFIXES)
            || (begins_with(WEAK_TOKEN_PREFIXES) && looks_random(word, 16)))
}

/// The password in `user:password@host`, or a token in the user's place.
fn url_credentials(line: &str, start: usize) -> Option<Range<usize>> {
    let url = &line[start..run_end(line, start, |byte| !is_gap(byte))];
    let authority = url.split(['/', '?', '#']).next()?;
    // A password may hold those characters unescaped. What then seems to be a port is none.
    let is_cut_short = || {
        let is_port = |text: &str| {
            text.starts_with(|letter: char| letter.is_ascii_digit()) && is_number(text)
        };
        !authority.starts_with('[')
            && authority.split_once(':').is_some_and(|(_, port)| !is_port(port))
    };
    let end = authority.rfind('@').or_else(|| url.find('@').filter(|_| is_cut_short()))?;
    match url[..end].split_once(':') {
        Some((user, _)) if looks_random(user, 16) => Some(start..start + end),
        Some((user, _)) => Some(start + user.len() + 1..start + end),
        None => looks_random(&url[..end], 16).then_some(start..start + end),
    }
}
