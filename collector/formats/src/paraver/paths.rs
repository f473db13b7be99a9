//! Call paths in a trace's labels: Extrae's, with a value for each level, and our own, whole.

use rankscope_trace::Name;
use rankscope_trace::rows::{Frame, FrameKind, SiteFrame};

use super::labels::Labels;
use super::numbers::{
    CALLER, CALLER_LINE, FIRST_CALLER, PATH, PATH_SITE, SAMPLED, SAMPLED_LINE, TYPED_SITE,
};
use crate::import::{MOST_FRAMES, unknown_root};

/// The label of a value of [`PATH`], as JSON. The last is the value of its parent, or 0.
type Label = (Name, Option<Name>, Option<u32>, Name, FrameKind, u64);

pub fn value(frame: u32) -> u64 {
    u64::from(frame) + 1
}

pub fn label(&Frame { function, file, line, module, kind, parent, .. }: &Frame) -> String {
    let label: Label = (function, file, line, module, kind, parent.map_or(0, value));
    serde_json::to_string(&label).unwrap_or_default()
}

/// Innermost first. What the labels lack is unknown.
pub fn whole(labels: &Labels, mut value: u64) -> Vec<Frame> {
    let mut path = Vec::new();
    while value != 0 {
        let label = labels.of_value(PATH, value).filter(|_| path.len() < MOST_FRAMES);
        let label = label.and_then(|text| serde_json::from_str::<Label>(text).ok());
        let Some((function, file, line, module, kind, parent)) = label else {
            path.push(unknown_root());
            break;
        };
        path.push(Frame { function, file, line, module, kind, ..Frame::default() });
        value = parent;
    }
    path
}

/// A frame as Extrae labels it. What is unresolved is `None`.
struct Level {
    function: Option<Name>,
    file: Option<Name>,
    line: Option<u32>,
    module: Option<Name>,
}

/// `values` has those of the function and of the line for each level, from these `types` on.
fn levels(labels: &Labels, types: [u64; 2], values: &[u64]) -> impl Iterator<Item = Level> {
    (0..).zip(values.chunks_exact(2)).map(move |(level, values)| {
        let label = |first: u64, value| {
            labels.of_value(first + level, value).filter(|_| value >= FIRST_CALLER)
        };
        // `71 (halo.c, app)`
        let text = label(types[1], values[1]).and_then(|text| text.strip_suffix(')'));
        let (line, place) = text.and_then(|text| text.split_once(" (")).unzip();
        let (file, module) = place.map(|text| text.rsplit_once(", ").unwrap_or((text, ""))).unzip();
        Level {
            function: label(types[0], values[0]).map(Name::from),
            file: file.map(Name::from),
            line: line.and_then(|digits| digits.parse().ok()).filter(|&line| line > 0),
            module: module.map(Name::from),
        }
    })
}

/// Innermost first. Extrae keeps only as many callers as it was asked for.
pub fn sampled(labels: &Labels, values: &[u64]) -> Vec<Frame> {
    let frame = |Level { function, file, line, module }| Frame {
        function: function.unwrap_or_else(|| "(unresolved)".into()),
        file: line.and(file),
        line,
        module: module.unwrap_or_default(),
        ..Frame::default()
    };
    let mut path = Vec::from_iter(levels(labels, [SAMPLED, SAMPLED_LINE], values).map(frame));
    match path.iter().rposition(|frame| frame.function == "main") {
        Some(main) => path.truncate(main + 1),
        None => path.push(unknown_root()),
    }
    path
}

/// The key of a call's site has the values of the function and of the line for each level.
pub fn site(labels: &Labels, site: u32, key: &[u64]) -> Vec<SiteFrame> {
    let bare = SiteFrame { site, ..SiteFrame::default() };
    let of_levels = |types, values| {
        Vec::from_iter(levels(labels, types, values).filter_map(|level| {
            let Level { function, file, line, module } = level;
            let module = module.filter(|_| line.is_some()).or(file).or(function)?;
            Some(SiteFrame { function, file: line.and(file), line, module, ..bare })
        }))
    };
    let frames = match *key {
        [PATH_SITE, value] => {
            let path = whole(labels, value).into_iter();
            let known = path.filter(|frame| frame.kind != FrameKind::Unknown);
            Vec::from_iter(known.map(|Frame { function, file, line, module, .. }| {
                let function = Some(function).filter(|name| !name.is_empty());
                SiteFrame { function, file, line, module, ..bare }
            }))
        }
        [TYPED_SITE, function, line, ref values @ ..] => of_levels([function, line], values),
        _ => of_levels([CALLER, CALLER_LINE], key),
    };
    (0..).zip(frames).map(|(depth, frame)| SiteFrame { depth, ..frame }).collect()
}

/// A site's frame as one of a path. Its offset becomes a part of its module's name.
pub fn of_site(frame: &SiteFrame) -> Frame {
    let &SiteFrame { function, file, line, module, .. } = frame;
    let module = if file.and(line).is_some() { module } else { frame.location().into() };
    Frame { function: function.unwrap_or_default(), file, line, module, ..Frame::default() }
}
