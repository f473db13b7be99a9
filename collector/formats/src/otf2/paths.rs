//! What an archive's calling contexts say of call sites and of samples.

use rankscope_text::format::caller;
use rankscope_trace::Name;
use rankscope_trace::rows::{Frame, FrameKind, Region, SiteFrame};

use super::catalogue::{Catalogue, Context, DefinedRegion, Meaning};
use super::numbers::UNDEFINED;
use crate::import::{MOST_FRAMES, unknown_root};

/// A source line, a calling function, a region around it, and the caller's context.
pub type SiteKey = [u64; 4];
pub const NO_SITE: SiteKey = [UNDEFINED as u64; 4];

/// Innermost first.
fn path(catalogue: &Catalogue, id: u32) -> impl Iterator<Item = (&Context, &DefinedRegion)> {
    let get = |id: u32| catalogue.contexts.get(&id);
    let contexts = std::iter::successors(get(id), move |inner| get(inner.parent));
    let contexts = contexts.take(MOST_FRAMES);
    contexts.map_while(|context| Some((context, catalogue.regions.get(&context.region)?)))
}

/// Innermost first. In our own archives, the regions above them are no frames.
pub fn callers(catalogue: &Catalogue, id: u32) -> impl Iterator<Item = (&Context, &DefinedRegion)> {
    path(catalogue, id).take_while(|(_, region)| region.is_sampled || !catalogue.is_own)
}

/// Innermost first.
pub fn sampled(catalogue: &Catalogue, id: u32) -> Vec<Frame> {
    let mut frames = Vec::new();
    for (context, region) in path(catalogue, id) {
        let (file, line) = catalogue.lines.get(&context.line).copied().unzip();
        let (function, kind) = match region.meaning {
            Meaning::Call(function) if !catalogue.is_own => {
                // What MPI calls is left out.
                frames.clear();
                (function.name, FrameKind::Mpi)
            }
            _ => (region.name, context.kind),
        };
        let (module, line) = (context.module.unwrap_or_default(), line.filter(|&line| line > 0));
        frames.push(Frame { function, module, file, line, kind, ..Frame::default() });
    }
    frames.extend((frames.len() == MOST_FRAMES).then(unknown_root));
    frames
}

pub fn site(catalogue: &Catalogue, site: u32, key: &[u64]) -> Vec<SiteFrame> {
    let frame = |(depth, (context, region)): (u32, (&Context, &DefinedRegion))| {
        let bare = SiteFrame { site, depth, function: Some(region.name), ..SiteFrame::default() };
        match catalogue.lines.get(&context.line).copied() {
            Some((module, 0)) if catalogue.is_own => {
                SiteFrame { module, function: bare.function.filter(|&name| name != module), ..bare }
            }
            Some((file, line @ 1..)) => {
                let module = context.module.unwrap_or_default();
                SiteFrame { file: Some(file), line: Some(line), module, ..bare }
            }
            _ => SiteFrame { module: caller(&region.name).into(), ..bare },
        }
    };
    let frames = Vec::from_iter((0..).zip(callers(catalogue, key[3] as u32)).map(frame));
    if frames.is_empty() { Vec::from_iter(lone_frame(catalogue, site, key)) } else { frames }
}

/// Of a site without a calling context.
fn lone_frame(catalogue: &Catalogue, site: u32, key: &[u64]) -> Option<SiteFrame> {
    let [line, function, around] = [0, 1, 2].map(|at| key[at] as u32);
    let function = catalogue.strings.get(&function).map(|name| Name::from(name));
    let around = catalogue.regions.get(&around).map(|region| (region.meaning, region.line));
    let bare = SiteFrame { site, function, ..SiteFrame::default() };
    match (catalogue.lines.get(&line).copied(), around) {
        (Some((module, 0)), _) => Some(SiteFrame { module, ..bare }),
        // A function's first line is not that of a call in it.
        (None, Some((Meaning::Region((kind, name)), _))) if kind == Region::USER => {
            Some(SiteFrame { module: caller(&name).into(), ..bare })
        }
        (Some((file, line)), _) | (None, Some((_, Some((file, line))))) => {
            Some(SiteFrame { file: Some(file), line: Some(line), ..bare })
        }
        _ => None,
    }
}
