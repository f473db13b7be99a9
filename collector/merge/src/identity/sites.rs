//! Resolves the processes' call sites, and gives equal ones one number.

use rankscope_calls::DeviceCall;
use rankscope_rawlog::definition::Site;
use rankscope_text::paths::is_c_library;
use rankscope_trace::Name;
use rankscope_trace::rows::SiteFrame;
use rustc_hash::FxHashMap;

use super::frames::Place;
use super::modules::Modules;
use crate::logs::Definitions;

/// Bindings that are compiled into the program, so that the tracer cannot tell them by module.
const BINDING_PREFIXES: [&str; 10] = [
    "__cudart",
    "libcudart_static_",
    "mpi::",
    "MPI::",
    "PMPI::",
    "pvmf",
    "boost::mpi::",
    "core::",
    "std::",
    "alloc::",
];

/// The module and the offset; for Python, the function and the line tell frames apart.
type FrameKey = (Name, u64, Option<Name>, Option<u32>);

#[derive(Default)]
pub struct SiteResolver {
    by_addresses: FxHashMap<(Vec<Place>, u32), u32>,
    by_frames: FxHashMap<Vec<FrameKey>, u32>,
    resolved: FxHashMap<Place, Vec<SiteFrame>>,
    pub rows: Vec<SiteFrame>,
}

impl SiteResolver {
    /// From the process's numbers to the trace's. `local` has the same for its modules.
    pub fn add(
        &mut self,
        defined: &Definitions,
        local: &FxHashMap<u32, usize>,
        modules: &Modules,
    ) -> FxHashMap<u32, u32> {
        let numbered = |site: &Site| Some((site.id, self.site(site, defined, local, modules)?));
        defined.sites.iter().filter_map(numbered).collect()
    }

    fn site(
        &mut self,
        site: &Site,
        defined: &Definitions,
        local: &FxHashMap<u32, usize>,
        modules: &Modules,
    ) -> Option<u32> {
        let place = |frame| Place::of(frame, defined, local);
        let key = (site.frames.iter().map(place).collect::<Option<Vec<_>>>()?, site.depth);
        if let Some(&number) = self.by_addresses.get(&key) {
            return Some(number);
        }
        let mut frames = Vec::new();
        for &place in &key.0 {
            let resolved = self.resolved.entry(place).or_insert_with(|| resolve(place, modules));
            frames.extend_from_slice(resolved);
        }
        // CUDA's compiler launches a kernel from a stub, which a function of the kernel's name calls.
        let stub = frames
            .iter()
            .position(|frame| frame.function.is_some_and(|name| name.contains("__device_stub__")));
        let first = stub.map(|at| at + 2).filter(|&at| at < frames.len());
        let first =
            first.or_else(|| frames.iter().position(|frame| !is_binding(frame))).unwrap_or(0);
        let last = frames.iter().rposition(|frame| !is_c_library(&frame.module)).unwrap_or(0);
        let end = frames.len().min(first + site.depth as usize).min(last.max(first) + 1);
        let number = self.number(&frames[first..end]);
        self.by_addresses.insert(key, number);
        Some(number)
    }

    fn number(&mut self, frames: &[SiteFrame]) -> u32 {
        let site = self.by_frames.len() as u32;
        let key =
            frames.iter().map(|frame| (frame.module, frame.offset, frame.function, frame.line));
        *self.by_frames.entry(key.collect()).or_insert_with(|| {
            self.rows.extend((0..).zip(frames).map(|(depth, &row)| SiteFrame {
                site,
                depth,
                ..row
            }));
            site
        })
    }
}

fn resolve(place: Place, modules: &Modules) -> Vec<SiteFrame> {
    match place {
        Place::Code { module, offset } => modules.at(module, offset).frames.clone(),
        Place::Python { function, file, line } => vec![SiteFrame {
            function: Some(function),
            file: Some(file),
            line: Some(line).filter(|&line| line > 0),
            module: file,
            ..SiteFrame::default()
        }],
        Place::Named(..) => Vec::new(),
    }
}

fn is_binding(frame: &SiteFrame) -> bool {
    let in_mpi_crate = |file: Name| file.split('/').any(|folder| folder.starts_with("mpi-0."));
    let named = |name: Name| {
        // A C++ template's name starts with its return type.
        let own_name = name
            .split(['(', '<'])
            .find(|part| !part.is_empty())
            .and_then(|part| part.split(" as ").next()?.rsplit(' ').next());
        own_name.is_some_and(|own| BINDING_PREFIXES.iter().any(|prefix| own.starts_with(prefix)))
            || name.contains(" as mpi::")
            || DeviceCall::named(&name).is_some()
    };
    frame.function.is_some_and(named)
        || frame.file.is_some_and(|file| {
            file.starts_with("/rustc/")
                || file.contains("/include/c++/")
                || file.starts_with("<frozen importlib")
                || file.contains("/mpi4py/util/")
                || (file.ends_with(".rs") && in_mpi_crate(file))
        })
}
