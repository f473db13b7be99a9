//! Runs one step's tasks on all cores, and on all ranks of a team.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rankscope_trace::TraceError;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::meter::{Meter, Share};
use super::note;
use super::team::Team;
use crate::MergeError;

const RESULTS_DIR: &str = "steps";
const KEY_FILE: &str = "key";

#[derive(Clone, Default)]
pub struct Task {
    pub weight: u64,
    /// The pack that it reads most, so that a rank with those logs on its own disk takes it.
    pub pack: Option<OsString>,
}

pub struct Steps<'a> {
    /// The folder for the tables.
    pub staging: &'a Path,
    pub team: Option<&'a Team>,
    pub meter: &'a Meter,
}

impl Steps<'_> {
    /// Keeps what the folder holds if a merge with this key left it there.
    pub fn prepare(&self, key: Option<&str>) -> Result<(), TraceError> {
        let left = note::read::<Option<String>>(&self.path(KEY_FILE)).flatten();
        if key.is_some() && left.as_deref() == key {
            return Ok(());
        }
        let _ = fs::remove_file(self.path(KEY_FILE));
        let _ = fs::remove_dir_all(self.staging);
        fs::create_dir_all(self.path(""))
            .and_then(|()| note::write(&self.path(KEY_FILE), &key))
            .map_err(|cause| TraceError::write(self.staging, cause))
    }

    /// Before the tables leave the folder.
    pub fn forget(&self) -> Result<(), TraceError> {
        fs::remove_file(self.path(KEY_FILE)).map_err(|cause| TraceError::write(self.staging, cause))
    }

    /// For a file that is no table.
    pub fn path(&self, name: &str) -> PathBuf {
        self.staging.join(RESULTS_DIR).join(name)
    }

    /// Returns every task's result, in order, whoever worked it out.
    pub fn run<T: Serialize + DeserializeOwned + Send>(
        &self,
        step: &str,
        tasks: &[Task],
        work: impl Fn(usize, &mut Share) -> Result<T, MergeError> + Sync,
    ) -> Result<Vec<T>, MergeError> {
        let name = |number| format!("{step}-{number}");
        let attempt = |(number, task): (usize, &Task)| {
            let (name, path) = (name(number), self.path(&name(number)));
            if self.team.is_some_and(|team| !team.claim(&name, task.pack.as_ref())) {
                return Ok(None);
            }
            let mut share = self.meter.share(task.weight);
            if let Some(result) = note::read(&path) {
                self.meter.resume(task.weight);
                return Ok(Some(result));
            }
            let result = work(number, &mut share)?;
            note::write(&path, &result).map_err(|cause| TraceError::write(self.staging, cause))?;
            Ok(Some(result))
        };
        let own: Result<Vec<_>, MergeError> =
            tasks.par_iter().enumerate().with_max_len(1).map(attempt).collect();
        let mut results = Vec::new();
        for (number, (task, own)) in tasks.iter().zip(own?).enumerate() {
            match (own, self.team) {
                (None, Some(team)) => {
                    let (name, _share) = (name(number), self.meter.share(task.weight));
                    let ready = || note::read(&self.path(&name));
                    results.push(team.await_task(&name, task.pack.as_ref(), ready)?);
                }
                (own, _) => results.extend(own),
            }
        }
        Ok(results)
    }
}
