//! A GPU's work, and the calls that launch it or wait for it. Names are numbered like regions'.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Device {
    /// The thread has spent the last `ticks` in this call.
    Call {
        name: u32,
        site: u32,
        correlation: u32,
        ticks: u64,
    },
    Work(Work),
    /// The kernel of that launch is an operation that has this `id` on all of its `members`.
    Collective {
        correlation: u32,
        id: u64,
        members: u32,
    },
}

/// A kernel or a copy that has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Work {
    pub name: u32,
    pub device: u32,
    pub stream: u32,
    pub correlation: u32,
    /// `None` for a kernel.
    pub bytes: Option<u64>,
    /// How long before its record it began.
    pub age_ns: u64,
    pub duration_ns: u64,
}

impl Device {
    pub(crate) fn encode<R>(self, kind: u64, write: impl FnOnce(&[u64]) -> R) -> R {
        match self {
            Self::Call { name, site, correlation, ticks } => {
                write(&[kind, 0, correlation.into(), name.into(), site.into(), ticks])
            }
            Self::Work(Work { name, device, stream, correlation, bytes, age_ns, duration_ns }) => {
                let [correlation, name, device, stream] =
                    [correlation, name, device, stream].map(u64::from);
                let bytes = bytes.map_or(0, |bytes| bytes.saturating_add(1));
                write(&[kind, 1, correlation, name, device, stream, bytes, age_ns, duration_ns])
            }
            Self::Collective { correlation, id, members } => {
                write(&[kind, 2, correlation.into(), id, members.into()])
            }
        }
    }

    /// From the words after the kind.
    pub(crate) fn decode(words: &[u64]) -> Option<Self> {
        let correlation = *words.get(1)? as u32;
        Some(match *words {
            [0, _, name, site, ticks, ..] => {
                Self::Call { name: name as u32, site: site as u32, correlation, ticks }
            }
            [1, _, name, device, stream, bytes, age_ns, duration_ns, ..] => {
                let [name, device, stream] = [name, device, stream].map(|word| word as u32);
                let bytes = bytes.checked_sub(1);
                Self::Work(Work { name, device, stream, correlation, bytes, age_ns, duration_ns })
            }
            [2, _, id, members, ..] => {
                Self::Collective { correlation, id, members: members as u32 }
            }
            _ => return None,
        })
    }
}
