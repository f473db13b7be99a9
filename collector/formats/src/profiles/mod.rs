//! The formats that hold only samples.

pub mod firefox;
pub mod folded;
pub mod pprof;
mod pprof_schema;

use rankscope_trace::rows::Frame;

use crate::Exported;
use crate::export::Sums;

/// Ends the path of a blocked thread, where a format has no other way to tell it apart.
const BLOCKED: &str = "(blocked)";

fn blocked_frame() -> Frame {
    Frame { function: BLOCKED.into(), ..Frame::default() }
}

/// `lost` is what the samples themselves lose.
fn exported(sums: Sums, lost: Option<&str>) -> Exported {
    let lost = ["calls, messages, regions and file access"]
        .into_iter()
        .chain(lost)
        .map(str::to_owned)
        .collect();
    Exported { samples: sums.count, lost, ..Exported::default() }
}
