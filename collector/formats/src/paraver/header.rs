//! The first line: `#Paraver (DATE):END[_unit]:NODES[(cpus,…)]:APPS:TASKS(threads:node,…),…`.

use std::ops::Range;

use chrono::{Datelike, NaiveDateTime};
use rankscope_text::format::count;
use rankscope_trace::Meta;

use crate::import::{LATEST_NS, MOST_RANKS, RankOutline};

pub const MAGIC: &str = "#Paraver";
pub const DATE: &str = "%d/%m/%Y at %H:%M";

#[derive(Default)]
pub struct Header {
    pub start_unix_ns: i64,
    pub unit_ns: u64,
    pub end_ns: i64,
    /// The ranks of each application.
    pub applications: Vec<Range<u32>>,
    /// Their hosts count from 0.
    pub ranks: Vec<RankOutline>,
    /// The number of each rank's first thread among all threads, and then that of all.
    pub first_threads: Vec<u32>,
}

struct Text<'a>(&'a str);

impl Text<'_> {
    fn skip(&mut self, start: &str) -> bool {
        self.0.trim_start().strip_prefix(start).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, start: &str, what: &str) -> Result<(), String> {
        self.skip(start).then_some(()).ok_or_else(|| format!("the header lacks `{start}` {what}"))
    }

    fn number(&mut self, what: &str, most: u64) -> Result<u64, String> {
        let text = self.0.trim_start();
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        match digits.parse() {
            _ if digits.is_empty() => Err(format!("the header lacks the number of {what}")),
            Ok(number) if number <= most => Ok(number),
            _ => Err(format!(
                "the header claims {digits:.30} {what}, which is more than the limit of {}",
                count(most)
            )),
        }
    }

    fn through_bracket(&mut self) -> Result<&str, String> {
        let (inside, rest) = self.0.split_once(')').ok_or("the header lacks a `)`")?;
        self.0 = rest;
        Ok(inside)
    }
}

impl Header {
    /// The error is the cause.
    pub fn parse(line: &str) -> Result<Self, String> {
        let mut text = Text(line);
        let mut header = Self::default();
        if !text.skip(MAGIC) {
            return Err(format!("a Paraver trace begins with `{MAGIC}`, and this does not"));
        }
        text.expect("(", "before the date")?;
        header.start_unix_ns = unix_ns(text.through_bracket()?).unwrap_or(0);
        text.expect(":", "after the date")?;
        let end = text.number("time units", LATEST_NS as u64)?;
        let mut units =
            [("_ns", 1), ("_us", 1_000), ("_ms", 1_000_000), ("_s", 1_000_000_000)].into_iter();
        header.unit_ns = units.find(|unit| text.skip(unit.0)).map_or(1_000, |unit| unit.1);
        header.end_ns = header.ns(end)?;
        text.expect(":", "after the duration, whose unit is _ns, _us or _ms")?;
        text.number("nodes", u64::MAX)?;
        if text.skip("(") {
            text.through_bracket()?;
        }
        text.expect(":", "after the nodes")?;
        header.first_threads.push(0);
        for program in 0..text.number("applications", MOST_RANKS as u64)? as u32 {
            if !text.skip(":") {
                text.expect(",", "before an application")?;
            }
            header.add_application(&mut text, program)?;
            // Some writers follow each application with its number of communicators.
            if let Some((number, _)) =
                text.0.strip_prefix(',').and_then(|rest| rest.split_once(':'))
                && number.bytes().all(|byte| byte.is_ascii_digit())
            {
                text.0 = &text.0[number.len() + 1..];
            }
        }
        if header.ranks.is_empty() { Err("the header has no task".to_owned()) } else { Ok(header) }
    }

    fn add_application(&mut self, text: &mut Text, program: u32) -> Result<(), String> {
        let first = self.ranks.len();
        let tasks = text.number("tasks", (MOST_RANKS - first) as u64)?;
        text.expect("(", "after the number of tasks")?;
        for task in 0..tasks {
            if task > 0 && !text.skip(",") {
                return Err(format!("the header claims {tasks} tasks, and lists {task}"));
            }
            let threads = text.number("threads in a task", Meta::MOST_THREADS)?.max(1) as u32;
            text.expect(":", "between a task's threads and its node")?;
            let host = text.number("nodes", MOST_RANKS as u64)?.saturating_sub(1) as u32;
            let in_all = self.first_threads[self.ranks.len()] + threads;
            if u64::from(in_all) > Meta::MOST_THREADS {
                let limit = count(Meta::MOST_THREADS);
                return Err(format!("the header claims more threads than the limit of {limit}"));
            }
            self.first_threads.push(in_all);
            self.ranks.push(RankOutline { host, threads, program });
        }
        self.applications.push(first as u32..self.ranks.len() as u32);
        text.expect(")", &format!("after an application's {tasks} tasks"))
    }

    #[inline(always)]
    pub fn ns(&self, time: u64) -> Result<i64, String> {
        let ns = time.checked_mul(self.unit_ns).filter(|&ns| ns <= LATEST_NS as u64);
        ns.map(u64::cast_signed)
            .ok_or_else(|| format!("the time {} is out of range", time.cast_signed()))
    }

    /// A rank and its thread, from 0.
    #[inline(always)]
    pub fn locate(&self, application: u64, task: u64, thread: u64) -> Result<(u32, u32), String> {
        let found = || {
            let ranks = self.applications.get(application.wrapping_sub(1) as usize)?;
            let rank = ranks.clone().nth(task.wrapping_sub(1) as usize)?;
            let thread =
                (0..self.ranks[rank as usize].threads).nth(thread.wrapping_sub(1) as usize)?;
            Some((rank, thread))
        };
        found().ok_or_else(|| format!("the header has no application {application} with a task {task} and a thread {thread}"))
    }
}

/// The date has no zone, and is taken as UTC.
fn unix_ns(date: &str) -> Option<i64> {
    let read = |form| NaiveDateTime::parse_from_str(date, form).ok();
    let time = read(DATE).filter(|time| time.year() > 99).or_else(|| read("%d/%m/%y at %H:%M"))?;
    time.and_utc().timestamp_nanos_opt()
}
