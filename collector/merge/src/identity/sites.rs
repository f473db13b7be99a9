//! Resolves the processes' call sites, and gives equal ones one number.

use rankscope_rawlog::definition::{Module, Site};
use rankscope_trace::Label;
use rankscope_trace::rows::SiteFrame;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::ranks::Numbering;
use super::symbols::{Symbols, Unusable};

/// Bindings that are compiled into the program, so that the tracer cannot tell them by module.
const BINDING_PREFIXES: [&str; 7] =
    ["mpi::", "MPI::", "PMPI::", "boost::mpi::", "core::", "std::", "alloc::"];

#[derive(Default, Serialize, Deserialize)]
pub struct Sites {
    /// By rank, from the process's number to the trace's.
    pub local: Vec<FxHashMap<u32, u32>>,
    pub rows: Vec<SiteFrame>,
    /// The modules that have offsets only.
    pub unresolved: Vec<(Label, Unusable)>,
}

#[derive(Default)]
struct Resolver {
    modules: FxHashMap<Module, usize>,
    symbols: Vec<Symbols>,
    by_addresses: FxHashMap<(Vec<(usize, u64)>, u32), u32>,
    by_frames: FxHashMap<Vec<(Label, u64)>, u32>,
    rows: Vec<SiteFrame>,
}

impl Sites {
    pub fn resolve(numbering: &Numbering) -> Self {
        let mut local = vec![FxHashMap::default(); numbering.logs.len()];
        let mut resolver = Resolver::default();
        for (rank, log) in numbering.traced() {
            let mut modules: Vec<_> = log.defined.modules.values().collect();
            modules.sort_by_key(|module| module.id);
            let used = |module: &&Module| {
                log.defined
                    .sites
                    .iter()
                    .flat_map(|site| &site.frames)
                    .any(|frame| frame.module == module.id)
            };
            let modules = modules
                .into_iter()
                .filter(used)
                .map(|module| (module.id, resolver.module(module)))
                .collect();
            local[rank] = log
                .defined
                .sites
                .iter()
                .filter_map(|site| Some((site.id, resolver.site(site, &modules)?)))
                .collect();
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
        let addresses = site
            .frames
            .iter()
            .map(|frame| Some((*modules.get(&frame.module)?, frame.offset)))
            .collect::<Option<Vec<_>>>()?;
        Some(*self.by_addresses.entry((addresses, site.depth)).or_insert_with_key(
            |(addresses, depth)| {
                let all: Vec<_> = addresses
                    .iter()
                    .flat_map(|&(module, offset)| self.symbols[module].frames(offset))
                    .collect();
                let first = all.iter().position(|frame| !is_binding(frame)).unwrap_or(0);
                let kept = &all[first..all.len().min(first + *depth as usize)];
                let next = self.by_frames.len() as u32;
                *self
                    .by_frames
                    .entry(kept.iter().map(|frame| (frame.module, frame.offset)).collect())
                    .or_insert_with(|| {
                        self.rows.extend((0..).zip(kept).map(|(depth, frame)| SiteFrame {
                            site: next,
                            depth,
                            ..*frame
                        }));
                        next
                    })
            },
        ))
    }
}

fn is_binding(frame: &SiteFrame) -> bool {
    let in_mpi_crate = |file: Label| {
        file.split('/').any(|folder| {
            folder.strip_prefix("mpi-").is_some_and(|version| version.starts_with("0."))
        })
    };
    let named = |name: Label| {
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
