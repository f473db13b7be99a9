//! The preloaded library that records MPI calls.
