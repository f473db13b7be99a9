//! Transfers that share links. Each gets an equal part of its most crowded link.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rustc_hash::FxHashMap;

use crate::machine::{LinkId, Topology};

pub struct Transfer<T> {
    pub token: T,
    pub nodes: [u32; 2],
    pub bytes: f64,
    /// What it takes alone.
    pub least_s: f64,
}

struct Flow<T> {
    transfer: Transfer<T>,
    /// Empty until it starts.
    links: Vec<usize>,
    rate: f64,
    /// What it would have alone.
    top_rate: f64,
    /// When `transfer.bytes` were left.
    since_s: f64,
    /// Only the event with this number counts.
    event: u64,
}

pub struct Flows<'a, T> {
    topology: &'a Topology,
    capacity: f64,
    link_numbers: FxHashMap<LinkId, usize>,
    /// The flows on each link.
    links: Vec<Vec<usize>>,
    flows: Vec<Option<Flow<T>>>,
    unused: Vec<usize>,
    /// A time's bits, which sort as it does, the event's number, and the flow.
    events: BinaryHeap<Reverse<(u64, u64, usize)>>,
    count: u64,
    now_s: f64,
    /// Links whose flows have changed at this moment. Many change at once, and are rated once.
    changed: Vec<usize>,
}

impl<'a, T> Flows<'a, T> {
    pub fn new(topology: &'a Topology, capacity: f64) -> Self {
        let (link_numbers, links, flows, unused, events, changed) = Default::default();
        let (count, now_s) = (0, 0.0);
        Self {
            topology,
            capacity,
            link_numbers,
            links,
            flows,
            unused,
            events,
            count,
            now_s,
            changed,
        }
    }

    pub fn add(&mut self, start_s: f64, transfer: Transfer<T>) {
        let number = self.unused.pop().unwrap_or_else(|| {
            self.flows.push(None);
            self.flows.len() - 1
        });
        self.count += 1;
        let (top_rate, event) = (transfer.bytes / transfer.least_s, self.count);
        let flow =
            Flow { transfer, links: Vec::new(), rate: 0.0, top_rate, since_s: start_s, event };
        self.flows[number] = Some(flow);
        self.events.push(Reverse((start_s.max(self.now_s).to_bits(), self.count, number)));
    }

    /// The next transfer to end by `until_s`, and when. Those added later must not start before that.
    pub fn next_end(&mut self, until_s: f64) -> Option<(f64, T)> {
        let time_s = |Reverse((bits, ..)): &Reverse<(u64, _, _)>| f64::from_bits(*bits);
        loop {
            if self.events.peek().is_none_or(|next| time_s(next) > self.now_s) {
                self.share();
            }
            let next = self.events.peek_mut().filter(|next| time_s(next) <= until_s)?;
            let Reverse((bits, event, number)) = PeekMut::pop(next);
            let Some(mut flow) = self.flows[number].take_if(|flow| flow.event == event) else {
                continue;
            };
            self.now_s = f64::from_bits(bits);
            if !flow.links.is_empty() {
                flow.links
                    .iter()
                    .for_each(|&link| self.links[link].retain(|&other| other != number));
                self.changed.extend(flow.links);
                self.unused.push(number);
                return Some((self.now_s, flow.transfer.token));
            }
            self.topology.route(flow.transfer.nodes[0], flow.transfer.nodes[1], |id| {
                let link = *self.link_numbers.entry(id).or_insert(self.links.len());
                self.links.resize_with(self.links.len().max(link + 1), Vec::new);
                self.links[link].push(number);
                flow.links.push(link);
            });
            self.changed.extend(&flow.links);
            self.flows[number] = Some(flow);
        }
    }

    fn share(&mut self) {
        self.changed.sort_unstable();
        self.changed.dedup();
        for &number in self.changed.drain(..).flat_map(|link| &self.links[link]) {
            let Some(flow) = &mut self.flows[number] else { continue };
            let crowd = flow.links.iter().map(|&link| self.links[link].len()).max().unwrap_or(1);
            let rate = (self.capacity / crowd as f64).min(flow.top_rate);
            if rate != flow.rate {
                flow.transfer.bytes =
                    (flow.transfer.bytes - flow.rate * (self.now_s - flow.since_s)).max(0.0);
                self.count += 1;
                (flow.rate, flow.since_s, flow.event) = (rate, self.now_s, self.count);
                let end_s = self.now_s + flow.transfer.bytes / rate;
                self.events.push(Reverse((end_s.to_bits(), self.count, number)));
            }
        }
        if self.events.len() > 4 * self.flows.len() {
            let current = |flow: usize| Some(self.flows[flow].as_ref()?.event);
            self.events.retain(|&Reverse((_, event, flow))| current(flow) == Some(event));
        }
    }
}
