//! The symbols through which the program and its libraries reach the detector.
//!
//! A symbol with its plain name stands in front of a library's for the whole process. One named
//! `__wrap_*` gets only the calls of instrumented code, so that MPI's and OpenMP's own locks and
//! copies neither hide races nor invent them.
//!
//! A hook that reads what an argument points to is `unsafe`. It must get the calls of the symbols
//! that it is listed for, and no others.
#![allow(unsafe_code, non_snake_case)]

mod accesses;
mod atomics;
mod attach;
mod call;
mod gnu_sections;
mod gnu_tasks;
mod gnu_teams;
mod llvm_calls;
mod llvm_tool;
mod locks;
mod memory;
mod openmp;
mod threads;
