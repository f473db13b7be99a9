//! The table of MPI functions, and the layout of a process's log.
