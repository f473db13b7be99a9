//! Resolves the processes' call sites, and gives equal ones one number.

use std::collections::BTreeSet;

use rankscope_rawlog::definition::{Frame, Module, Site};
use rankscope_trace::Name;
use rankscope_trace::rows::SiteFrame;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::symbols::{Symbols, Unusable};
use crate::ranks::Numbering;

/// Bindings that are compiled into the program, so that the tracer cannot tell them by module.
const BINDING_PREFIXES: [&str; 7] =
    ["mpi::", "MPI::", "PMPI::", "boost::mpi::", "core::", "std::", "alloc::"];

#[derive(Default, Serialize, Deserialize)]
pub struct Sites {
    /// By rank, from the process's number to the trace's.
    pub local: Vec<FxHashMap<u32, u32>>,
    pub rows: Vec<SiteFrame>,
    /// The modules that have offsets only.
    pub unresolved: Vec<(Name, Unusable)>,
}

#[derive(Default)]
struct Resolver {
    modules: FxHashMap<Module, usize>,
    symbols: Vec<Symbols>,
    by_addresses: FxHashMap<(Vec<(usize, u64)>, u32), u32>,
    by_frames: FxHashMap<Vec<(Name, u64)>, u32>,
    rows: Vec<SiteFrame>,
}

impl Sites {
    pub fn resolve(numbering: &Numbering) -> Self {
        let mut local = vec![FxHashMap::default(); numbering.logs.len()];
        let mut resolver = Resolver::default();
        for (rank, log) in numbering.traced() {
            let frames = log.defined.sites.iter().flat_map(|site| &site.frames);
            let used = BTreeSet::from_iter(frames.map(|frame| frame.module));
            let modules = used.iter().filter_map(|id| log.defined.modules.get(id));
            let modules = modules.map(|module| (module.id, resolver.module(module))).collect();
            for site in &log.defined.sites {
                local[rank].extend(resolver.site(site, &modules).map(|number| (site.id, number)));
            }
        }
        let unresolved = resolver.symbols.iter().filter_map(Symbols::problem).collect();
        Self { local, rows: resolver.rows, unresolved }
    }
}

impl Resolver {
    fn module(&mut self, module: &Module) -> usize {
        // Copies of one build on several hosts differ in their times.
        let modified_s = if module.build_id.is_empty() { module.modified_s } else { 0 };
        *self.modules.entry(Module { id: 0, modified_s, ..module.clone() }).or_insert_with(|| {
            self.symbols.push(Symbols::load(module));
            self.symbols.len() - 1
        })
    }

    fn site(&mut self, site: &Site, modules: &FxHashMap<u32, usize>) -> Option<u32> {
        let address = |frame: &Frame| Some((*modules.get(&frame.module)?, frame.offset));
        let key = (site.frames.iter().map(address).collect::<Option<Vec<_>>>()?, site.depth);
        if let Some(&number) = self.by_addresses.get(&key) {
            return Some(number);
        }
        let frames = key.0.iter().flat_map(|&(module, offset)| self.symbols[module].frames(offset));
        let frames = Vec::from_iter(frames);
        let first = frames.iter().position(|frame| !is_binding(frame)).unwrap_or(0);
        let number = self.number(&frames[first..frames.len().min(first + site.depth as usize)]);
        self.by_addresses.insert(key, number);
        Some(number)
    }

    fn number(&mut self, frames: &[SiteFrame]) -> u32 {
        let site = self.by_frames.len() as u32;
        let key = frames.iter().map(|frame| (frame.module, frame.offset)).collect();
        *self.by_frames.entry(key).or_insert_with(|| {
            self.rows.extend((0..).zip(frames).map(|(depth, &row)| SiteFrame {
                site,
                depth,
                ..row
            }));
            site
        })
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
    };
    frame.function.is_some_and(named)
        || frame.file.is_some_and(|file| {
            file.starts_with("/rustc/")
                || file.contains("/include/c++/")
                || (file.ends_with(".rs") && in_mpi_crate(file))
        })
}
