//! OpenMP's parallel regions and waits, as scopes in each thread's stream.
//!
//! Neither runtime tells a worker when the closing barrier ends, so the thread that started the
//! team writes one `Join` for all of them.

pub mod gnu;
mod llvm;
mod scopes;
