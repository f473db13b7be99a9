//! The built programs, run as a user would, on real MPI libraries. `scripts/test` runs these.

mod applications;
mod clocks;
mod control;
mod damage;
mod install;
mod languages;
mod launchers;
mod linking;
mod matching;
mod record;
mod sites;
mod states;
mod survival;
mod threads;
mod viewer;
mod whole_api;
mod workloads;
