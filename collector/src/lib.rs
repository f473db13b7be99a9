//! Merges raw logs into a trace.
