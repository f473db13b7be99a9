//! Rank 0 keeps a window of messages to a partner in flight.

use clap::value_parser;
use mpi::request::multiple_scope;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, Destination, Source};

use super::ranks::Pair;
use super::report::{Measurement, Measurements};
use super::sizes::Sizes;
use crate::error::Result;
use crate::job::ROOT;
use crate::memory;
use crate::timing::{self, Effort};

/// Large messages get a shorter window, since each receive needs memory of its own.
const WINDOW_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    sizes: Sizes,
    /// The messages in flight, as long as they fit in 64 MiB
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u16).range(1..))]
    window: u16,
    #[command(flatten)]
    pair: Pair,
}

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Measurements> {
    let sizes = options.sizes.list(8 << 20)?;
    let window = |bytes: usize| (WINDOW_BYTES / bytes.max(1)).clamp(1, options.window.into());
    let rows = options.pair.run(world, |pair, peer| {
        let length = sizes.iter().map(|&bytes| bytes.max(1) * window(bytes)).fold(0, usize::max);
        let mut memory = memory::allocate(pair, length, b's', "--max-bytes")?;
        let effort = Effort::Budget(options.sizes.budget());
        let timings = timing::compare(pair, sizes.len(), effort, |case, runs| {
            let (bytes, messages) = (sizes[case], window(sizes[case]));
            let windows = runs.div_ceil(messages as u64);
            let elapsed = timing::time(windows, || match pair.rank() {
                ROOT => send_window(peer, &memory[..bytes], messages),
                _ => receive_window(peer, &mut memory, bytes, messages),
            });
            // A run is one message, and only whole windows are sent.
            elapsed.mul_f64(runs as f64 / (windows * messages as u64) as f64)
        });
        let row = |(&bytes, timing)| Measurement::new("stream", 2, bytes, timing);
        Ok(sizes.iter().zip(&timings).map(row).collect())
    })?;
    let title = format!("Stream from rank 0 to {}: time per message", options.pair.partner);
    Ok(Measurements::new(title, rows, false))
}

fn send_window(peer: &Process, message: &[u8], messages: usize) {
    multiple_scope(messages, |scope, requests| {
        for _ in 0..messages {
            requests.add(peer.immediate_send(scope, message));
        }
        requests.wait_all(&mut Vec::new());
    });
    peer.receive_into::<[u8]>(&mut []);
}

fn receive_window(peer: &Process, memory: &mut [u8], bytes: usize, messages: usize) {
    multiple_scope(messages, |scope, requests| {
        for slot in memory.chunks_mut(bytes.max(1)).take(messages) {
            requests.add(peer.immediate_receive_into(scope, &mut slot[..bytes]));
        }
        requests.wait_all(&mut Vec::new());
    });
    peer.send::<[u8]>(&[]);
}
