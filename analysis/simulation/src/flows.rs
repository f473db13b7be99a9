//! Transfers that share links. Each gets an equal part of its most crowded link.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rustc_hash::FxHashMap;

use crate::machine::{LinkId, Machine, Topology};

/// A shorter time between two transfers, as a share of the second, is no pause.
const PAUSE: f64 = 0.05;

pub struct Transfer<T> {
    pub token: T,
    pub nodes: [u32; 2],
    pub bytes: f64,
    /// What it takes alone.
    pub least_s: f64,
    /// It has waited for the receiver's go-ahead.
    pub has_asked: bool,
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

struct Link {
    flows: Vec<usize>,
    capacity: f64,
    /// The bytes that it would let through at once. They build up while it is idle, as in a token bucket.
    credit: f64,
    idle_since_s: f64,
}

pub struct Flows<'a, T> {
    machine: &'a Machine,
    /// What the transfers inside a node get together.
    within_node: Option<f64>,
    link_numbers: FxHashMap<LinkId, usize>,
    links: Vec<Link>,
    flows: Vec<Option<Flow<T>>>,
    unused: Vec<usize>,
    /// A time's bits, which sort as it does, the event's number, and the flow.
    events: BinaryHeap<Reverse<(u64, u64, usize)>>,
    count: u64,
    now_s: f64,
    /// Links whose flows have changed at this moment. Many change at once, and are rated once.
    changed: Vec<usize>,
    /// By pair of nodes: when the last transfer ended that had asked.
    last_ends_s: FxHashMap<LinkId, f64>,
}

impl<'a, T> Flows<'a, T> {
    pub fn new(machine: &'a Machine) -> Self {
        let (link_numbers, links, flows, unused, events, changed, last_ends_s) = Default::default();
        let within = &machine.within_node;
        let within_node = within
            .together
            .map(|times| times / within.wire_s_per_byte())
            .filter(|rate| rate.is_finite());
        Self {
            machine,
            within_node,
            link_numbers,
            links,
            flows,
            unused,
            events,
            count: 0,
            now_s: 0.0,
            changed,
            last_ends_s,
        }
    }

    /// Whether transfers between these nodes share anything.
    #[inline]
    pub fn has_links(&self, [from, to]: [u32; 2]) -> bool {
        if from == to { self.within_node.is_some() } else { self.machine.link_bandwidth.is_some() }
    }

    /// Puts a transfer on its links. Returns those, and the bytes that pass at once.
    fn enter(
        &mut self,
        number: usize,
        &Transfer { nodes: nodes @ [from, to], bytes, least_s, has_asked, .. }: &Transfer<T>,
    ) -> (Vec<usize>, f64) {
        let (transport, mut entered) = (self.machine.transport(nodes), Vec::new());
        let mut enter = |id, capacity, bursts: f64| {
            let burst = bursts * transport.burst_bytes as f64;
            let place = *self.link_numbers.entry(id).or_insert(self.links.len());
            let new = || Link { flows: Vec::new(), capacity, credit: burst, idle_since_s: 0.0 };
            self.links.resize_with(self.links.len().max(place + 1), new);
            let link = &mut self.links[place];
            if link.flows.is_empty() {
                link.credit = burst.min(link.credit + (self.now_s - link.idle_since_s) * capacity);
            }
            link.flows.push(number);
            entered.push(place);
        };
        if from == to {
            self.within_node
                .into_iter()
                .for_each(|capacity| enter(Topology::whole_node(from, true), capacity, 1.0));
        } else if let Some(capacity) = self.machine.link_bandwidth {
            self.machine.topology.route(from, to, |id| enter(id, capacity, 1.0));
            if let Some(times) = transport.together.filter(|&times| times < 2.0) {
                nodes.into_iter().for_each(|node| {
                    enter(Topology::whole_node(node, false), times * capacity, times)
                });
            }
            // A go-ahead queues behind the data of its direction, so the two fall into turns.
            let pair = Topology::both_ways(nodes);
            let is_recent = |end_s: &f64| self.now_s - end_s < PAUSE * least_s;
            if let Some(times) = transport.together_in_a_row
                && has_asked
                && self.last_ends_s.get(&pair).is_some_and(is_recent)
            {
                enter(pair, times * capacity, times);
            }
        }
        let free = entered.iter().map(|&link| self.links[link].credit).fold(bytes, f64::min);
        entered.iter().for_each(|&link| self.links[link].credit -= free);
        (entered, free)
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
                for &link in &flow.links {
                    self.links[link].flows.retain(|&other| other != number);
                    self.links[link].idle_since_s = self.now_s;
                }
                self.changed.extend(flow.links);
                if flow.transfer.has_asked && self.machine.network.together_in_a_row.is_some() {
                    self.last_ends_s.insert(Topology::both_ways(flow.transfer.nodes), self.now_s);
                }
                self.unused.push(number);
                return Some((self.now_s, flow.transfer.token));
            }
            let (links, free) = self.enter(number, &flow.transfer);
            (flow.links, flow.transfer.bytes) = (links, flow.transfer.bytes - free);
            self.changed.extend(&flow.links);
            self.flows[number] = Some(flow);
        }
    }

    fn share(&mut self) {
        self.changed.sort_unstable();
        self.changed.dedup();
        for &number in self.changed.drain(..).flat_map(|link| &self.links[link].flows) {
            let Some(flow) = &mut self.flows[number] else { continue };
            let links = flow.links.iter().map(|&link| &self.links[link]);
            let rate = links
                .map(|link| link.capacity / link.flows.len() as f64)
                .fold(flow.top_rate, f64::min);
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
