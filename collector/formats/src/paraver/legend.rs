//! Numbers what an export names, and writes the `.pcf` file that explains the numbers.

use std::collections::BTreeMap;
use std::fmt::Write;

use indexmap::IndexMap;
use rankscope_trace::Name;
use rankscope_trace::rows::SiteFrame;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::labels::escaped;
use super::numbers::{self as number, CALLER_LEVELS, state};
use crate::extras::Extra;
use crate::functions::Named;

const PREAMBLE: &str = "DEFAULT_OPTIONS\n\nLEVEL               THREAD\nUNITS               NANOSEC\n\n\nDEFAULT_SEMANTIC\n\nTHREAD_FUNC          State As Is\n\n\n";

/// Labels with consecutive numbers.
#[derive(Default)]
pub struct Numbered(IndexMap<Name, u64, FxBuildHasher>);

impl Numbered {
    pub fn number(&mut self, label: Name, first: u64) -> u64 {
        let next = first + self.0.len() as u64;
        *self.0.entry(label).or_insert(next)
    }

    fn labels(&self) -> Vec<(u64, &str)> {
        self.0.iter().map(|(label, &number)| (number, label.as_str())).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Function {
    pub named: Named,
    pub kind: u64,
    pub value: u64,
    pub state: u64,
}

#[derive(Default)]
pub struct Legend {
    functions: FxHashMap<Name, Function>,
    own_functions: Numbered,
    callers: Numbered,
    lines: Numbered,
    levels: u64,
    pub regions: Numbered,
    pub series: Numbered,
}

impl Legend {
    pub fn function(&mut self, name: Name) -> Function {
        *self.functions.entry(name).or_insert_with(|| {
            let named = Named::new(&name);
            let (kind, state) = number::type_and_state(named);
            let value = number::function_value(&name)
                .unwrap_or_else(|| self.own_functions.number(name, number::FIRST_OWN_FUNCTION));
            Function { named, kind, value, state }
        })
    }

    /// A site's pairs of type and value.
    pub fn site(&mut self, frames: &[SiteFrame]) -> Vec<(u64, u64)> {
        let mut pairs = Vec::new();
        for (level, frame) in (0..CALLER_LEVELS as u64).zip(frames) {
            let module = frame.module.rsplit('/').next().unwrap_or_default();
            let line = match (frame.line, frame.file) {
                (Some(line), Some(file)) => format!("{line} ({file}, {module})"),
                _ => format!("0 ({}, {module})", frame.location()),
            };
            let caller = frame.function.map(|name| self.callers.number(name, number::FIRST_CALLER));
            let line = self.lines.number(line.as_str().into(), number::FIRST_CALLER);
            pairs.extend(caller.map(|caller| (number::CALLER + level, caller)));
            pairs.push((number::CALLER_LINE + level, line));
            self.levels = self.levels.max(level + 1);
        }
        pairs
    }

    pub fn text(&self) -> String {
        let mut text = format!("{PREAMBLE}STATES\n");
        state::NAMES.iter().for_each(|(number, name)| _ = writeln!(text, "{number}    {name}"));
        let mut block = |colour: u8, types: &[(u64, &str)], values: &[(u64, &str)]| {
            text += if types.is_empty() { return } else { "\n\nEVENT_TYPE\n" };
            for (kind, label) in types {
                _ = writeln!(text, "{colour}    {kind}    {}", escaped(label));
            }
            text += if values.is_empty() { return } else { "VALUES\n0    End\n" };
            for (value, label) in values {
                _ = writeln!(text, "{value}    {}", escaped(label));
            }
        };
        let calls =
            ["MPI Point-to-point", "MPI Collective Comm", "MPI Other", "MPI One-sided", "MPI I/O"];
        for (kind, label) in number::CALLS.zip(calls) {
            let own = self.functions.iter().filter(|(_, function)| function.kind == kind);
            let values = own.map(|(name, function)| (function.value, name.as_str()));
            block(9, &[(kind, label)], &Vec::from_iter(BTreeMap::from_iter(values)));
        }
        let details = [
            "Send Size in MPI Global OP",
            "Recv Size in MPI Global OP",
            "Root in MPI Global OP",
            "Communicator in MPI Global OP",
        ];
        block(1, &numbered(number::BYTES_SENT, details), &[]);
        block(1, &numbered(number::EXTRA, Extra::ALL.map(|(_, label)| label)), &[]);
        let instructions = (number::INSTRUCTIONS, "PAPI_TOT_INS [Instr completed]");
        block(7, &[instructions, (number::CYCLES, "PAPI_TOT_CYC [Total cycles]")], &[]);
        let begin = &[(1, "Begin")];
        block(
            6,
            &[(number::APPLICATION, "Application"), (number::FLUSH, "Flushing Traces")],
            begin,
        );
        block(0, &[(number::PARALLEL, "Parallel (OMP)")], &[(3, "REGION (open)")]);
        block(0, &[(number::PARALLEL_BODY, "Executed OpenMP parallel function")], begin);
        block(0, &[(number::BARRIER, "OpenMP barrier")], begin);
        block(0, &[(number::TASKWAIT, "OMP taskwait")], begin);
        block(0, &[(number::TASK, "Executed OpenMP task function")], begin);
        block(0, &[(number::CRITICAL, "OpenMP unnamed-Lock")], &[(number::LOCKING, "Lock")]);
        block(0, &[(number::USER_FUNCTION, "User function")], &self.regions.labels());
        for (first, what, values) in [
            (number::CALLER, "Caller", &self.callers),
            (number::CALLER_LINE, "Caller line", &self.lines),
        ] {
            let labels: Vec<_> =
                (1..=self.levels).map(|level| format!("{what} at level {level}")).collect();
            block(0, &numbered(first, labels.iter().map(String::as_str)), &values.labels());
        }
        block(0, &self.series.labels(), &[]);
        text + "\n\n"
    }
}

fn numbered<'a>(first: u64, labels: impl IntoIterator<Item = &'a str>) -> Vec<(u64, &'a str)> {
    (first..).zip(labels).collect()
}
