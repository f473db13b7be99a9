//! The program's code, as the call sites and the samples of all processes name it.

use rankscope_trace::Name;
use rankscope_trace::rows::{Frame, SiteFrame};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::frames::{Children, FrameResolver};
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
        let (mut modules, mut sites, mut frames) =
            (Modules::default(), SiteResolver::default(), FrameResolver::default());
        for (rank, log) in numbering.traced() {
            let local = modules.add(&log.defined);
            local_sites[rank] = sites.add(&log.defined, &local, &mut modules);
            if log.defined.has_call_paths {
                frames.add(log.with_blocks(folder)?.as_ref().unwrap_or(log), &local, &mut modules);
            }
        }
        Ok(Self {
            local_sites,
            sites: sites.rows,
            frames: frames.tree.frames().to_vec(),
            unresolved: modules.unresolved(),
            modules: modules.numbers,
            children: frames.children,
        })
    }

    /// From the numbers of the process's call paths to the trace's frames.
    pub fn local_frames(&self, log: &ProcessLog) -> Numbered<Option<u32>> {
        self.children.of_process(log, &self.modules)
    }
}
