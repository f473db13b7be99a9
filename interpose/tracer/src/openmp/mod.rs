//! OpenMP's parallel regions, waits and tasks, as scopes in each thread's stream.
//!
//! Neither runtime tells a worker when the closing barrier ends, so the thread that started the
//! team writes one `Join` for all of them.

pub mod gnu;
mod gnu_tasks;
mod llvm;
mod scopes;
