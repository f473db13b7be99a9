//! The processor's multisplit beside a copy and the sort-based baseline, and its sort beside others.

mod support;

use rankscope_multisplit::{Cpu, room};
use rayon::prelude::*;
use rdst::RadixSort as _;
use support::{BUCKETS, medians, random_keys};
use voracious_radix_sort::RadixSort as _;

const KEYS: usize = 1 << 25;

fn rate(time_s: f64) -> f64 {
    KEYS as f64 / time_s / 1e9
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = std::time::Instant::now();
    std::hint::black_box(work());
    start.elapsed().as_secs_f64()
}

fn main() {
    let (keys, [mut out, mut spare]) = (random_keys(KEYS), [(); 2].map(|()| room(KEYS)));
    let values = keys.clone();
    for threads in [1, rayon::current_num_threads()] {
        let (cpu, pool) = (
            Cpu::with_threads(threads),
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(),
        );
        println!(
            "\n{cpu}\nbuckets  copy GB/s  Gkeys/s  of bound  over sort-based  Gpairs/s  of bound"
        );
        for buckets in BUCKETS {
            let shift = 32 - buckets.ilog2();
            let bucket_of = move |key: u32| key >> shift;
            let [copy_s, keys_s, pairs_s] = medians(9, || {
                let slices = out
                    .par_chunks_mut(KEYS.div_ceil(threads))
                    .zip(keys.par_chunks(KEYS.div_ceil(threads)));
                [
                    seconds(|| {
                        pool.install(|| slices.for_each(|(to, from)| to.copy_from_slice(from)))
                    }),
                    seconds(|| {
                        cpu.multisplit([&keys], [&mut out], buckets as usize, bucket_of).unwrap()
                    }),
                    seconds(|| {
                        cpu.multisplit(
                            [&keys, &values],
                            [&mut out, &mut spare],
                            buckets as usize,
                            bucket_of,
                        )
                        .unwrap()
                    }),
                ]
            });
            spare.copy_from_slice(&keys);
            let baseline_s = seconds(|| {
                cpu.multisplit_by_sorting(&mut spare, buckets as usize, bucket_of).unwrap()
            });
            assert!(spare == out);
            // A copy moves 8 bytes for each key, a multisplit 12, and one of pairs 20.
            let share = |bytes: f64, time_s: f64| 100.0 * copy_s * bytes / 8.0 / time_s;
            println!(
                "{buckets:>7}  {:>9.1}  {:>7.2}  {:>7.0}%  {:>15.1}  {:>8.2}  {:>7.0}%",
                8.0 * rate(copy_s),
                rate(keys_s),
                share(12.0, keys_s),
                baseline_s / keys_s,
                rate(pairs_s),
                share(20.0, pairs_s)
            );
        }
        let times_s = medians(5, || {
            let mut time = |sort: &mut (dyn FnMut(&mut Vec<u32>) + Send)| {
                out.copy_from_slice(&keys);
                let time_s = seconds(|| pool.install(|| sort(&mut out)));
                assert!(out.is_sorted());
                time_s
            };
            [
                // The others allocate what they need, so this does too.
                time(&mut |keys| cpu.sort([keys], [&mut room(KEYS)]).unwrap()),
                time(&mut |keys| cpu.sort([keys], [&mut spare]).unwrap()),
                time(&mut |keys| keys.sort_unstable()),
                time(&mut |keys| match threads {
                    1 => keys
                        .radix_sort_builder()
                        .with_parallel(false)
                        .with_single_threaded_tuner()
                        .sort(),
                    _ => keys.radix_sort_unstable(),
                }),
                time(&mut |keys| {
                    if threads == 1 {
                        keys.voracious_sort()
                    } else {
                        keys.voracious_mt_sort(threads)
                    }
                }),
            ]
        });
        let names = [
            "radix sort",
            "with its spare room at hand",
            "sort_unstable, one thread",
            "rdst",
            "voracious_radix_sort",
        ];
        for (name, time_s) in names.iter().zip(times_s) {
            println!(
                "{name:<28} {:>4.0} ms, {:.2} times the first",
                time_s * 1e3,
                time_s / times_s[0]
            );
        }
    }
}
