//! Numbers what an export names, and writes the `.pcf` file that explains the numbers.

use std::collections::BTreeMap;
use std::fmt::Write;

use indexmap::IndexMap;
use rankscope_text::paths::base_name;
use rankscope_trace::rows::{DeviceEvent, DeviceKind, Frame, FrameKind, SiteFrame};
use rankscope_trace::{CallTree, Name};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::labels::escaped;
use super::numbers::{self as number, CALLER_LEVELS, cuda, state};
use super::paths;
use crate::extras::{DeviceExtra, Extra, SampleExtra};
use crate::functions::Named;

const PREAMBLE: &str = "DEFAULT_OPTIONS\n\nLEVEL               THREAD\nUNITS               NANOSEC\n\n\nDEFAULT_SEMANTIC\n\nTHREAD_FUNC          State As Is\n\n\n";

/// Each level adds about 25 bytes to every call. One number stands for a longer path.
const CALLERS_OF_A_CALL: usize = 5;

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

/// The values of Extrae's types for the levels of a call path.
#[derive(Default)]
struct Levels {
    functions: Numbered,
    lines: Numbered,
    levels: u64,
}

impl Levels {
    /// `types` are those of the first level's function and line.
    fn pairs(
        &mut self,
        types: [u64; 2],
        frames: impl Iterator<Item = SiteFrame>,
    ) -> Vec<(u64, u64)> {
        let mut pairs = Vec::new();
        for (level, frame) in (0..CALLER_LEVELS as u64).zip(frames) {
            let module = base_name(&frame.module);
            let line = match (frame.line, frame.file) {
                (Some(line), Some(file)) => format!("{line} ({file}, {module})"),
                _ => format!("0 ({}, {module})", frame.location()),
            };
            let function =
                frame.function.map(|name| self.functions.number(name, number::FIRST_CALLER));
            let line = self.lines.number(line.as_str().into(), number::FIRST_CALLER);
            pairs.extend(function.map(|function| (types[0] + level, function)));
            pairs.push((types[1] + level, line));
            self.levels = self.levels.max(level + 1);
        }
        pairs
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
    callers: Levels,
    sampled: Levels,
    paths: CallTree,
    pub regions: Numbered,
    pub series: Numbered,
    /// By type.
    of_devices: BTreeMap<(u64, &'static str), Numbered>,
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

    /// Its type and value.
    pub fn device(&mut self, row: &DeviceEvent) -> (u64, u64) {
        let kind = match row.kind {
            DeviceKind::Kernel | DeviceKind::Communication => cuda::KERNEL,
            DeviceKind::Copy => cuda::COPY,
            DeviceKind::Launch | DeviceKind::Wait => cuda::CALL,
        };
        (kind.0, self.of_devices.entry(kind).or_default().number(row.name, 1))
    }

    /// A site's pairs of type and value.
    pub fn site(&mut self, frames: &[SiteFrame]) -> Vec<(u64, u64)> {
        let types = [number::CALLER, number::CALLER_LINE];
        let mut pairs = self.callers.pairs(types, frames.iter().copied().take(CALLERS_OF_A_CALL));
        if frames.len() > CALLERS_OF_A_CALL {
            pairs.extend(self.path(frames.iter().map(paths::of_site)));
        }
        pairs
    }

    /// A sample's pairs of type and value, for its frames from the innermost on.
    pub fn sample(&mut self, frames: &[Frame]) -> Vec<(u64, u64)> {
        let level = |&Frame { function, file, line, module, .. }: &Frame| SiteFrame {
            function: Some(function),
            file,
            line,
            module,
            ..SiteFrame::default()
        };
        let known = frames.iter().filter(|frame| frame.kind != FrameKind::Unknown);
        let types = [number::SAMPLED, number::SAMPLED_LINE];
        let mut pairs = self.sampled.pairs(types, known.map(level));
        pairs.extend(self.path(frames.iter().copied()));
        pairs
    }

    fn path(&mut self, frames: impl DoubleEndedIterator<Item = Frame>) -> Option<(u64, u64)> {
        let leaf = frames.rfold(None, |parent, frame| Some(self.paths.add(parent, frame)))?;
        Some((number::PATH, paths::value(leaf)))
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
        let (callers, sampled) = (&self.callers, &self.sampled);
        let of_call =
            |what| Vec::from_iter((1..=callers.levels).map(|at| format!("{what} at level {at}")));
        let of_sample =
            |what| Vec::from_iter((0..sampled.levels).map(|at| format!("{what} (depth {at})")));
        for (first, labels, values) in [
            (number::CALLER, of_call("Caller"), &callers.functions),
            (number::CALLER_LINE, of_call("Caller line"), &callers.lines),
            (number::SAMPLED, of_sample("Sampled functions"), &sampled.functions),
            (number::SAMPLED_LINE, of_sample("Sampled line functions"), &sampled.lines),
        ] {
            block(0, &numbered(first, labels.iter().map(String::as_str)), &values.labels());
        }
        if !self.paths.frames().is_empty() {
            block(
                1,
                &numbered(number::SAMPLE_EXTRA, SampleExtra::ALL.map(|(_, label)| label)),
                &[],
            );
            let labels = Vec::from_iter(self.paths.frames().iter().map(paths::label));
            let values = numbered(paths::value(0), labels.iter().map(String::as_str));
            block(0, &[(number::PATH, "rankscope: whole call path")], &values);
        }
        self.of_devices.iter().for_each(|(&kind, names)| block(0, &[kind], &names.labels()));
        if !self.of_devices.is_empty() {
            block(
                1,
                &numbered(number::DEVICE_EXTRA, DeviceExtra::ALL.map(|(_, label)| label)),
                &[],
            );
        }
        block(0, &self.series.labels(), &[]);
        text + "\n\n"
    }
}

fn numbered<'a>(first: u64, labels: impl IntoIterator<Item = &'a str>) -> Vec<(u64, &'a str)> {
    (first..).zip(labels).collect()
}
