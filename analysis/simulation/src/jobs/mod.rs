//! A cluster's queue of jobs. A scheduler is a [`Policy`], and [`run`] plays it.
//!
//! ```
//! use rankscope_simulation::Machine;
//! use rankscope_simulation::jobs::{Cluster, Job, Options, Policy, run};
//!
//! struct NewestFirst(Vec<usize>);
//!
//! impl Policy for NewestFirst {
//!     fn submit(&mut self, job: usize, _: &Cluster) {
//!         self.0.push(job);
//!     }
//!
//!     fn dispatch(&mut self, cluster: &mut Cluster) {
//!         while self.0.pop_if(|job| cluster.start(*job)).is_some() {}
//!     }
//! }
//!
//! let job = |submit_s| Job { submit_s, nodes: 1, asked_s: 9.0, run_s: 5.0, program: None };
//! let machine = &Machine::default();
//! let options = Options { nodes: 1, machine, programs: &[], keeps_slices: false };
//! let outcome = run(&[0.0, 1.0, 2.0].map(job), &mut NewestFirst(Vec::new()), options);
//! assert_eq!(outcome.starts_s, [0.0, 10.0, 5.0]);
//! ```

mod cluster;
mod generate;
mod log;
mod outcome;
pub mod policies;
mod queue;
mod traced;

pub use self::cluster::{Cluster, Options, Policy, run};
pub use self::generate::Arrivals;
pub use self::log::{Log, MOST_JOBS, read_log};
pub use self::outcome::{Figures, Outcome, Slice, Summary};
pub use self::queue::{Queue, Report};
pub use self::traced::Traced;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Job {
    pub submit_s: f64,
    pub nodes: u32,
    /// What a scheduler plans with.
    pub asked_s: f64,
    /// Schedulers must not look at this.
    pub run_s: f64,
    /// Which of the traced programs it runs, if its time depends on its nodes.
    pub program: Option<u32>,
}
