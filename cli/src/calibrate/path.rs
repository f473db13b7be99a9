//! Measures the way between rank 0 and another rank. All sizes take turns in rounds, so that a
//! disturbance spoils one round of each, and the medians count.

use std::time::{Duration, Instant};

use rankscope_models::median;
use rankscope_simulation::machine::{PathTimes, SizeTimes};

use super::trials::{BUFFER_BYTES, Bench, Kind, Trial};

/// For one trial in one round.
const TRIAL_S: f64 = 5e-3;
const STREAM_S: f64 = 4e-2;
/// The sizes end with the first that takes longer.
const LONGEST_S: f64 = 6e-3;
const ROUNDS: usize = 5;
/// Sizes whose rounds differ by more get further ones, while there is time.
const NOISY: f64 = 0.08;
const MOST_ROUNDS: usize = 11;
const PATIENCE: Duration = Duration::from_secs(7);

/// The mean, as a program would have it, but for the few repeats that an interruption has hit.
pub fn typical(times: &[[f64; 2]], place: usize) -> f64 {
    let most = 4.0 * median(times.iter().map(|both| both[place]));
    let kept = Vec::from_iter(times.iter().map(|both| both[place]).filter(|&time| time <= most));
    kept.iter().sum::<f64>() / kept.len().max(1) as f64
}

/// About the standard deviation, as a share.
pub fn noise(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let middle = median(values.clone());
    1.48 * median(values.map(|value| (value / middle - 1.0).abs()))
}

pub fn repeats(each_s: f64, all_s: f64) -> usize {
    ((all_s / each_s) as usize).clamp(2, 2000)
}

struct Prober<'a, 'b> {
    bench: &'a mut Bench<'b>,
    pairs: &'a [[usize; 2]],
}

impl Prober<'_, '_> {
    fn time(&mut self, kind: Kind, bytes: usize, each_s: f64, rest_s: f64) -> [f64; 2] {
        let trial = Trial { kind, bytes, repeats: repeats(each_s + rest_s, TRIAL_S), rest_s };
        let times = self.bench.lead(trial, &self.pairs[..1]);
        [0, 1].map(|place| typical(&times, place))
    }

    /// The bytes that so many pairs move in a second.
    fn rate(&mut self, kind: Kind, pairs: usize, bytes: usize, each_s: f64) -> f64 {
        // Two directions need a few messages to fall into turns.
        let (ways, fewest) = if let Kind::BothWays = kind { (2, 6) } else { (1, 1) };
        let trial = Trial {
            kind,
            bytes,
            repeats: repeats(each_s * (ways * pairs) as f64, STREAM_S).max(fewest),
            rest_s: 0.0,
        };
        (ways * pairs * bytes) as f64 / self.bench.lead(trial, &self.pairs[..pairs])[0][0]
    }

    /// The largest send that needs no receive, by bisection. `largest` stands for all above it.
    fn eager_limit(&mut self, largest: usize, estimate_s: impl Fn(usize) -> f64) -> usize {
        let (mut eager, mut waiting) = (0, largest + 1);
        while waiting - eager > 1 {
            let bytes = (4 * eager + 256).min(eager.midpoint(waiting));
            let trial = Trial {
                kind: Kind::Eager,
                bytes,
                repeats: 2,
                rest_s: 1e-3 + 2.0 * estimate_s(bytes),
            };
            let has_ended =
                self.bench.lead(trial, &self.pairs[..1]).iter().any(|ended| ended[0] > 0.0);
            *(if has_ended { &mut eager } else { &mut waiting }) = bytes;
        }
        eager
    }
}

/// `pairs` begin with that of rank 0.
pub fn measure(bench: &mut Bench, pairs: &[[usize; 2]]) -> PathTimes {
    let (start, mut prober) = (Instant::now(), Prober { bench, pairs });
    // The first message also opens the connection.
    prober.time(Kind::RoundTrip, 0, 1e-4, 0.0);
    let empty_s = prober.time(Kind::RoundTrip, 0, 1e-4, 0.0)[0];
    let mut largest = 1 << 15;
    let largest_s = loop {
        largest *= 2;
        let time_s = largest as f64 / prober.rate(Kind::Stream, 1, largest, STREAM_S / 4.0);
        if time_s > LONGEST_S || largest == BUFFER_BYTES {
            break time_s;
        }
    };
    let wire_s = |bytes: usize| largest_s * bytes as f64 / largest as f64;
    let limit = prober.eager_limit(largest, |bytes| empty_s + wire_s(bytes));
    let powers = [0, 64, 256].into_iter().chain((10..=largest.ilog2()).map(|power| 1 << power));
    // The two sizes at the limit stand for the power of two that is near it.
    let others = powers.filter(|&bytes: &usize| bytes == 0 || bytes.abs_diff(limit) > limit / 8);
    let mut sizes = Vec::from_iter(others.chain([limit, (limit + 1).min(largest)]));
    sizes.sort_unstable();
    sizes.dedup();

    // A link that has let a burst through gets the time to make up for it.
    let round = |prober: &mut Prober, bytes: usize| {
        let (each_s, rest_s) = (empty_s + wire_s(bytes), empty_s + 1.2 * wire_s(bytes));
        let [round_trip_s, send_s] = prober.time(Kind::RoundTrip, bytes, each_s, rest_s);
        let exchange_s = prober.time(Kind::Exchange, bytes, 2.0 * each_s, 2.0 * rest_s)[0];
        let mut times = SizeTimes {
            bytes: bytes as u64,
            one_way_s: round_trip_s,
            send_s,
            exchange_s,
            ..SizeTimes::default()
        };
        if bytes <= limit {
            times.receive_s = prober.time(Kind::Overlap, bytes, each_s, 3.0 * rest_s)[0];
        }
        times
    };
    let (mut rounds, mut rates) = (vec![Vec::<SizeTimes>::new(); sizes.len()], Vec::new());
    let size_noise =
        |own: &[SizeTimes]| noise(own.iter().map(|times| times.exchange_s + times.one_way_s));
    for number in (0..MOST_ROUNDS).take_while(|&number| number < 3 || start.elapsed() < PATIENCE) {
        for (&bytes, own) in sizes.iter().zip(&mut rounds) {
            if number < ROUNDS || size_noise(own) > NOISY {
                own.push(round(&mut prober, bytes));
            }
        }
        if number < ROUNDS {
            let mut both = |pairs| {
                [Kind::Stream, Kind::BothWays]
                    .map(|kind| prober.rate(kind, pairs, largest, largest_s))
            };
            let alone = both(1);
            let all = if pairs.len() > 1 { both(pairs.len()) } else { alone };
            rates.push([
                alone[0],
                alone[1],
                all[0],
                all[1],
                8.0 / prober.rate(Kind::Stream, 1, 8, 8.0 * empty_s),
            ]);
        }
    }

    let middle = |own: &[SizeTimes], of: fn(&SizeTimes) -> f64| median(own.iter().map(of));
    let answer_s = middle(&rounds[0], |times| times.one_way_s) / 2.0;
    let size = |own: &Vec<SizeTimes>| SizeTimes {
        one_way_s: (middle(own, |times| times.one_way_s) - answer_s).max(answer_s),
        send_s: middle(own, |times| times.send_s),
        receive_s: middle(own, |times| times.receive_s),
        exchange_s: middle(own, |times| times.exchange_s),
        noise: size_noise(own),
        ..own[0]
    };
    // Large enough that little of it comes with the announcement.
    let bytes = (8 * limit).max(1 << 18).min(largest);
    let overlapped_s = prober.time(Kind::Overlap, bytes, 0.0, 1e-3 + 3.0 * wire_s(bytes))[0];
    let rate = |place: usize| median(rates.iter().map(|round| round[place]));
    let sizes = Vec::from_iter(rounds.iter().map(size));
    // In a stream, the two directions can fall into turns, since a go-ahead queues behind data.
    let in_step = sizes.last().map_or(0.0, |last| 2.0 * rate(0) * last.one_way_s / last.exchange_s);
    PathTimes {
        eager_limit_bytes: limit as u64,
        sizes,
        gap_s: rate(4),
        poll_s: prober.time(Kind::Poll, 0, TRIAL_S / 9.0, 0.0)[0],
        progresses_outside_mpi: bytes <= limit || overlapped_s < 0.2 * wire_s(bytes),
        bandwidth_bytes_per_s: rate(0),
        both_ways_bytes_per_s: rate(1).max(in_step),
        pairs: pairs.len(),
        all_pairs_bytes_per_s: rate(2),
        all_pairs_both_ways_bytes_per_s: rate(3),
        bandwidth_noise: noise(rates.iter().map(|round| round[0])),
    }
}
