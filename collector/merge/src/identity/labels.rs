//! Adds where each communicator, window and file was made, and what the program called it.

use rankscope_trace::Name;
use rustc_hash::FxHashMap;

use super::code::Code;
use super::comms::Communicators;
use crate::ranks::Numbering;

/// The lowest rank's word counts, and of its names the last.
pub fn add(comms: &mut Communicators, numbering: &Numbering, code: &Code) {
    let (mut sites, mut names) = (FxHashMap::default(), FxHashMap::default());
    for (rank, log) in numbering.traced() {
        let local = &comms.local[rank];
        for label in log.defined.labels.iter().rev() {
            let comm = local.comms.get(&label.id).map(|comm| (true, comm.id));
            let Some(key) = comm.or_else(|| Some((false, local.objects.get(&label.id)?.0))) else {
                continue;
            };
            if let Some(&site) = code.local_sites[rank].get(&label.site) {
                sites.entry(key).or_insert(site);
            } else if !label.name.is_empty() {
                names.entry(key).or_insert_with(|| Name::from(&label.name));
            }
        }
    }
    for row in &mut comms.members {
        (row.site, row.name) =
            (sites.get(&(true, row.comm)).copied(), names.get(&(true, row.comm)).copied());
    }
    for row in &mut comms.objects {
        row.site = sites.get(&(false, row.object)).copied();
        row.name = row.name.or(names.get(&(false, row.object)).map(|name| name.as_str().into()));
    }
}
