//! One rank's file: Chrome's trace format, with the profiler's categories.

use std::io::{self, Read};
use std::path::Path;

use rankscope_text::{decode, open_unpacked};
use rankscope_trace::{Name, TraceError};
use serde::Deserialize;

use crate::FormatError;

const LARGEST_FILE: u64 = 4 << 30;
/// The year 2100.
const LATEST_US: f64 = 4.1e15;
const FIX: &str = "name a whole file from the PyTorch profiler's export_chrome_trace or tensorboard_trace_handler";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RankFile {
    pub trace_events: Vec<Event>,
    pub distributed_info: Option<Job>,
    #[serde(default)]
    pub base_time_nanoseconds: i64,
    #[serde(rename = "host_name")]
    pub host_name: Option<String>,
}

#[derive(Deserialize, Clone, Copy)]
pub struct Job {
    pub rank: u32,
    #[serde(default)]
    pub world_size: u64,
}

/// The profiler writes some numbers as text, and some names where numbers belong.
#[derive(Deserialize, Clone, Copy, Default, PartialEq)]
#[serde(untagged)]
pub enum Loose {
    Number(f64),
    Text(Name),
    #[default]
    Absent,
    Other(serde::de::IgnoredAny),
}

impl Loose {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Text(text) => text.parse().ok(),
            Self::Absent | Self::Other(_) => None,
        }
    }

    pub fn name(self) -> Name {
        match self {
            Self::Text(text) => text,
            _ => self.number().map(|number| number.to_string().as_str().into()).unwrap_or_default(),
        }
    }

    pub fn whole(self) -> Option<u64> {
        self.number().filter(|&number| number >= 0.0).map(|number| number as u64)
    }

    fn ns(self) -> Option<i64> {
        let us = self.number().filter(|us| (0.0..LATEST_US).contains(us))?;
        Some(us as i64 * 1000 + (us.fract() * 1000.0).round() as i64)
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Event {
    ph: Name,
    cat: Name,
    pub name: Name,
    pub pid: Loose,
    pub tid: Loose,
    ts: Loose,
    dur: Loose,
    pub args: Arguments,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Arguments {
    pub correlation: Loose,
    pub device: Loose,
    pub stream: Loose,
    pub bytes: Loose,
    #[serde(rename = "Process Group Name")]
    pub group: Loose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Category {
    /// An operator or an annotation.
    Region,
    Call,
    Kernel,
    Copy,
}

impl Event {
    /// `None` for what is left out. The second names are those before PyTorch 1.13.
    pub fn category(&self) -> Option<Category> {
        (self.ph == "X").then_some(())?;
        Some(match self.cat.as_str() {
            "cpu_op" | "user_annotation" | "Operator" => Category::Region,
            "cuda_runtime" | "cuda_driver" | "Runtime" => Category::Call,
            "kernel" | "Kernel" => Category::Kernel,
            "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Category::Copy,
            _ => return None,
        })
    }

    /// Its start and its end, after the file's base time. One that had not run has no start.
    pub fn during(&self) -> Option<[i64; 2]> {
        let start_ns = self.ts.ns().filter(|&ns| ns > 0)?;
        Some([start_ns, start_ns + self.dur.ns()?])
    }
}

fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_unpacked(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map(|_| bytes)
}

impl RankFile {
    /// With only the events that count, by start and the longer first.
    pub fn read(path: &Path) -> Result<Self, FormatError> {
        let bytes = contents(path).map_err(|cause| match cause.raw_os_error() {
            Some(_) => TraceError::read(path, cause).into(),
            None => {
                FormatError::file(path, format!("it cannot be unpacked: {cause}"), "copy it again")
            }
        })?;
        if bytes.len() as u64 > LARGEST_FILE {
            let cause = format!("it is larger than the limit of {} GiB", LARGEST_FILE >> 30);
            return Err(FormatError::file(path, cause, "profile fewer steps"));
        }
        let text = decode(&bytes);
        drop(bytes);
        let refused = |cause| {
            FormatError::file(
                path,
                format!("this is no PyTorch trace, or it is damaged: {cause}"),
                FIX,
            )
        };
        let mut file: Self = serde_json::from_str(&text).map_err(refused)?;
        let lacks_time = |event: &&Event| {
            event.category().is_some() && event.ts.number().and(event.dur.number()).is_none()
        };
        if let Some(Event { name, .. }) = file.trace_events.iter().find(lacks_time) {
            return Err(FormatError::file(
                path,
                format!("the event `{name}` has no number as its `ts` or its `dur`"),
                FIX,
            ));
        }
        file.trace_events.retain(|event| event.category().and(event.during()).is_some());
        file.trace_events.sort_by_cached_key(|event| {
            event.during().map(|[start_ns, end_ns]| (start_ns, -end_ns))
        });
        match file.trace_events.is_empty() {
            true => Err(FormatError::file(path, "it has no operators and no kernels", FIX)),
            false => Ok(file),
        }
    }
}
