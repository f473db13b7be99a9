//! The program's code, as the call sites and the samples of all processes name it.

use rankscope_trace::Name;
use rankscope_trace::rows::{Frame, SiteFrame};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::frames::{Children, FrameResolver, Place};
use super::modules::{ModuleNumbers, Modules};
use super::numbered::Numbered;
use super::sites::SiteResolver;
use super::symbols::Unusable;
use crate::MergeError;
use crate::logs::{LogFolder, ProcessLog};
use crate::ranks::Numbering;

#[derive(Default, Serialize, Deserialize)]
pub struct Code {
    /// By rank, from the process's number for a site to the trace's.
    pub local_sites: Vec<FxHashMap<u32, u32>>,
    pub sites: Vec<SiteFrame>,
    pub frames: Vec<Frame>,
    /// The modules that have offsets only.
    pub unresolved: Vec<(Name, Unusable)>,
    modules: ModuleNumbers,
    children: Children,
}

impl Code {
    pub fn resolve(numbering: &Numbering, folder: &LogFolder) -> Result<Self, MergeError> {
        let mut local_sites = vec![FxHashMap::default(); numbering.logs.len()];
        let (logs, mut modules) = (Vec::from_iter(numbering.traced()), Modules::default());
        logs.iter().for_each(|(_, log)| modules.add(&log.defined));
        let of_each = logs.par_iter().map(|(_, log)| addresses(log, folder, &modules.numbers));
        modules.look_up(of_each.try_reduce(FxHashSet::default, |mut all, more| {
            all.extend(more);
            Ok(all)
        })?);
        let (mut sites, mut frames) = (SiteResolver::default(), FrameResolver::default());
        for (rank, log) in logs {
            let local = modules.numbers.of_process(&log.defined);
            local_sites[rank] = sites.add(&log.defined, &local, &modules);
            if log.defined.has_call_paths {
                frames.add(log.with_blocks(folder)?.as_ref().unwrap_or(log), &local, &modules);
            }
        }
        Ok(Self {
            local_sites,
            sites: sites.rows,
            frames: frames.tree.frames().to_vec(),
            unresolved: modules.unresolved,
            modules: modules.numbers,
            children: frames.children,
        })
    }

    /// From the numbers of the process's call paths to the trace's frames.
    pub fn local_frames(&self, log: &ProcessLog) -> Numbered<Option<u32>> {
        self.children.of_process(log, &self.modules)
    }
}

/// Those of its call sites and its samples.
fn addresses(
    log: &ProcessLog,
    folder: &LogFolder,
    numbers: &ModuleNumbers,
) -> Result<FxHashSet<(usize, u64)>, MergeError> {
    let (local, mut all) = (numbers.of_process(&log.defined), FxHashSet::default());
    let mut add = |frame: &_| {
        if let Some(Place::Code { module, offset }) = Place::of(frame, &log.defined, &local) {
            all.insert((module, offset));
        }
    };
    log.defined.sites.iter().flat_map(|site| &site.frames).for_each(&mut add);
    if log.defined.has_call_paths {
        log.with_blocks(folder)?
            .as_ref()
            .unwrap_or(log)
            .for_each_call_path(|path| add(&path.frame));
    }
    Ok(all)
}
