//! Latency models fitted to samples.
