//! The built programs, run as a user would, on real MPI libraries. `scripts/test` runs these.

mod analyze;
mod applications;
mod check;
mod clocks;
mod control;
mod damage;
mod data_races;
mod exports;
mod fit;
mod hangs;
mod imports;
mod install;
mod languages;
mod launchers;
mod linking;
mod matching;
mod record;
mod report;
mod sites;
mod sort;
mod states;
mod stencil;
mod survival;
mod threads;
mod viewer;
mod whole_api;
