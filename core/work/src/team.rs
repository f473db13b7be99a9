//! The ranks of a launcher that share some work. Rank 0 leads: it decides, and prints.

use std::ffi::OsString;

use rankscope_trace::TraceError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Task;

/// What carries the ranks' messages.
pub trait Link: Sync {
    fn rank(&self) -> usize;

    /// Returns every rank's bytes, by rank. All ranks call it in the same order.
    fn all_gather(&self, own: Vec<u8>) -> Result<Vec<Vec<u8>>, TraceError>;
}

pub struct Team {
    link: Box<dyn Link>,
    /// By rank: its threads, and what its own disk holds.
    members: Vec<(usize, Option<OsString>)>,
}

impl Team {
    pub fn new(link: Box<dyn Link>) -> Result<Self, TraceError> {
        let mut team = Self { link, members: Vec::new() };
        team.arrive(Ok(None)).map(|()| team)
    }

    pub fn leads(&self) -> bool {
        self.rank() == 0
    }

    pub(crate) fn rank(&self) -> usize {
        self.link.rank()
    }

    /// Says which [`Task::pack`] this rank has on its own disk, or why it cannot take part.
    pub fn arrive(&mut self, pack: Result<Option<OsString>, String>) -> Result<(), TraceError> {
        self.members = self.agree(pack.map(|pack| (rayon::current_num_threads(), pack)))?;
        Ok(())
    }

    /// Returns every rank's value, or the first rank's error.
    pub fn agree<T: Serialize + DeserializeOwned>(
        &self,
        own: Result<T, String>,
    ) -> Result<Vec<T>, TraceError> {
        let garbled = |cause| format!("the ranks do not understand each other: {cause}");
        let own = postcard::to_stdvec(&own).map_err(garbled).map_err(TraceError::Told)?;
        let read = |bytes: Vec<u8>| postcard::from_bytes(&bytes).map_err(garbled)?;
        let all: Result<_, String> = self.link.all_gather(own)?.into_iter().map(read).collect();
        all.map_err(TraceError::Told)
    }

    /// The leader's value. The others give `None`.
    pub fn announce<T: Serialize + DeserializeOwned>(
        &self,
        own: Option<T>,
    ) -> Result<Option<T>, TraceError> {
        Ok(self.agree(Ok(own))?.swap_remove(0))
    }

    /// The rank for each task. The heaviest goes first, to the rank that would be done with it soonest.
    pub(crate) fn assign(&self, tasks: &[Task]) -> Vec<usize> {
        let (mut loads, mut ranks) = (vec![0; self.members.len()], vec![0; tasks.len()]);
        let mut order = Vec::from_iter(tasks.iter().zip(&mut ranks));
        order.sort_by_key(|(task, _)| std::cmp::Reverse(task.weight));
        for (Task { weight, pack }, rank) in order {
            let merit = |&rank: &usize| {
                let (threads, held) = &self.members[rank];
                let is_far = pack.is_some() && held != pack;
                (is_far, (loads[rank] + weight + 1) / *threads as u64, loads[rank])
            };
            *rank = (0..loads.len()).min_by_key(merit).unwrap_or(0);
            loads[*rank] += weight + 1;
        }
        ranks
    }
}
