//! Runs one step's tasks on all cores, and on all ranks of a team.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use rankscope_trace::TraceError;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::share::Load;
use crate::{Meter, Share, Team, note, own_build, timings};

const RESULTS_DIR: &str = "steps";
const KEY_FILE: &str = "key";

#[derive(Clone, Default)]
pub struct Task {
    pub weight: u64,
    /// The pack that it reads most, so that a rank with those logs on its own disk takes it.
    pub pack: Option<OsString>,
}

impl Task {
    pub fn weighing(weight: u64) -> Self {
        Self { weight, pack: None }
    }
}

/// By default, one process does all, and keeps nothing.
#[derive(Clone, Copy, Default)]
pub struct Steps<'a> {
    /// For the results. All ranks of the team see it.
    pub folder: Option<&'a Path>,
    pub team: Option<&'a Team>,
    pub meter: Option<&'a Meter>,
}

impl Steps<'_> {
    pub fn leads(&self) -> bool {
        self.team.is_none_or(Team::leads)
    }

    /// Keeps what the folder holds if this build left it there, with this key.
    pub fn prepare(&self, key: Option<&str>) -> Result<(), TraceError> {
        let Some((folder, path)) = self.folder.zip(self.path(KEY_FILE)) else { return Ok(()) };
        let key = own_build().zip(key).map(|(build, key)| format!("{build} {key}"));
        if key.is_some() && note::read::<Option<String>>(&path).flatten() == key {
            return Ok(());
        }
        let _ = fs::remove_file(&path);
        let _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder.join(RESULTS_DIR))
            .and_then(|()| note::write(&path, &key))
            .map_err(|cause| TraceError::write(folder, cause))
    }

    /// Before anything leaves the folder.
    pub fn forget(&self) -> Result<(), TraceError> {
        let Some(path) = self.path(KEY_FILE) else { return Ok(()) };
        fs::remove_file(&path).map_err(|cause| TraceError::write(&path, cause))
    }

    /// For a file that lasts as long as the results.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder?.join(RESULTS_DIR).join(name))
    }

    /// Returns every task's result, in order, whoever worked it out.
    pub fn run<T, E>(
        &self,
        step: &str,
        tasks: &[Task],
        work: impl Fn(usize, &Share) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E>
    where
        T: Serialize + DeserializeOwned + Send,
        E: From<TraceError> + Display + Send,
    {
        let ranks = self.team.map_or_else(|| vec![0; tasks.len()], |team| team.assign(tasks));
        let rank = self.team.map_or(0, Team::rank);
        let own = Vec::from_iter((0..tasks.len()).filter(|&number| ranks[number] == rank));
        // The others are taken to get on as this rank does.
        let all: u64 = tasks.iter().map(|task| task.weight).sum();
        let scale = all as f64 / own.iter().map(|&at| tasks[at].weight).sum::<u64>().max(1) as f64;
        let unread = Meter::default();
        let meter = self.meter.unwrap_or(&unread);
        let load = Load::default();
        load.tasks_left.store(own.len(), Relaxed);
        let _idle = own.is_empty().then(|| Share::new(meter, &load, all));
        let attempt = |&number: &usize| {
            let weight = (tasks[number].weight as f64 * scale) as u64;
            let (path, share) =
                (self.path(&format!("{step}-{number}")), Share::new(meter, &load, weight));
            if let Some(result) = path.as_deref().and_then(note::read) {
                meter.resume(weight);
                return Ok(result);
            }
            let result = work(number, &share)?;
            if let Some(path) = path {
                note::write(&path, &result).map_err(|cause| TraceError::write(&path, cause))?;
            }
            Ok(result)
        };
        let attempts = own.par_iter().with_max_len(1).map(attempt);
        let results: Result<Vec<T>, E> =
            attempts.inspect(|_| _ = load.tasks_left.fetch_sub(1, Relaxed)).collect();
        timings::print(step, own.len(), load.most_skimming_ns.load(Relaxed));
        let Some(team) = self.team else { return results };
        let by_rank = team.agree(results.map_err(|cause| cause.to_string()))?;
        let mut by_rank = Vec::from_iter(by_rank.into_iter().map(Vec::into_iter));
        Ok(ranks.into_iter().filter_map(|rank| by_rank[rank].next()).collect())
    }
}

#[test]
fn results_are_resumed_only_under_their_key() {
    let folder = tempfile::tempdir().unwrap();
    let steps = Steps { folder: Some(folder.path()), ..Steps::default() };
    let run = |key, result: u8| {
        steps.prepare(key).unwrap();
        steps.run("step", &[Task::default()], |_, _| Ok::<_, TraceError>(result)).unwrap()[0]
    };
    let keys = [Some("a"), Some("a"), Some("b"), None, None];
    assert!(keys.into_iter().zip(1..).map(|(key, result)| run(key, result)).eq([1, 1, 3, 4, 5]));
}
