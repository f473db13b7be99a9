//! Both paths beside the standard library's stable sort. The kernels run on a GPU if there is one,
//! and else on a software driver.

use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;
use rankscope_multisplit::gpu::{Form, Gpu};
use rankscope_multisplit::{Cpu, Error};

const MODULO: &str = "fn bucket(key: u32) -> u32 { return key / 3u % table[0]; }";

type Pairs = [Vec<u32>; 2];

/// Uniform, mostly equal, in a narrow range, and at all scales. The values are the positions.
fn inputs(length: usize) -> [Pairs; 4] {
    let mut random = Rng::with_seed(length as u64);
    let kinds: [fn(&mut Rng) -> u32; 4] = [
        |random| random.u32(..),
        |random| if random.u8(..) < 250 { 77 } else { random.u32(..) },
        |random| random.u32(u32::MAX - 70_000..),
        |random| random.u32(..) >> random.u32(..32),
    ];
    kinds.map(|key| [(0..length).map(|_| key(&mut random)).collect(), (0..length as u32).collect()])
}

fn around(sizes: &[usize]) -> Vec<usize> {
    sizes.iter().flat_map(|size| size - 1..=size + 1).collect()
}

fn sorted_by([keys, values]: &Pairs, by: impl Fn(u32) -> u32) -> Pairs {
    let mut values = values.clone();
    values.sort_by_key(|&row| by(keys[row as usize]));
    [values.iter().map(|&row| keys[row as usize]).collect(), values]
}

fn expected(input: &Pairs, buckets: u32) -> (Pairs, Vec<usize>) {
    let split = sorted_by(input, |key| key / 3 % buckets);
    let offsets = (0..=buckets)
        .map(|bucket| split[0].partition_point(|key| key / 3 % buckets < bucket))
        .collect();
    (split, offsets)
}

fn slices(pairs: &mut Pairs) -> [&mut [u32]; 2] {
    pairs.each_mut().map(|column| &mut column[..])
}

fn device() -> Gpu {
    let gpu = Gpu::open(0, true).expect("mesa-vulkan-drivers is installed");
    println!("{gpu}");
    gpu
}

#[test]
fn the_processor_splits_as_a_stable_sort_by_bucket() {
    let cpus = [1, 3].map(Cpu::with_threads);
    for length in around(&[1, 16, 128, 512, 1040, 1 << 15, 99_000]) {
        for (input, cpu) in inputs(length).iter().zip(cpus.iter().cycle().skip(length % 2)) {
            for buckets in [1, 2, 5, 8, 9, 32, 33, 255, 256] {
                let (bucket_of, (split, offsets)) =
                    (|key| key / 3 % buckets, expected(input, buckets));
                // Each column begins elsewhere in its cache line.
                let (mut room, skip) = (vec![0; 2 * length + 16], buckets as usize % 16);
                let (keys, values) = room[skip..][..2 * length].split_at_mut(length);
                assert_eq!(
                    cpu.multisplit(
                        [&input[0], &input[1]],
                        [keys, values],
                        buckets as usize,
                        bucket_of
                    ),
                    Ok(offsets.clone())
                );
                assert!(
                    *keys == split[0] && *values == split[1],
                    "{length} pairs, {buckets} buckets"
                );
                assert_eq!(
                    cpu.multisplit([&input[0]], [values], buckets as usize, bucket_of),
                    Ok(offsets.clone())
                );
                keys.copy_from_slice(&input[0]);
                assert_eq!(
                    cpu.multisplit_by_sorting(keys, buckets as usize, bucket_of),
                    Ok(offsets)
                );
                assert!(
                    *keys == split[0] && *values == split[0],
                    "{length} keys, {buckets} buckets"
                );
            }
        }
    }
}

#[test]
fn the_processor_sorts_keys_and_pairs() {
    for length in around(&[1, 48, 1000, 1 << 17, 1 << 18]).into_iter().chain([900_000]) {
        for (input, threads) in inputs(length).iter().zip([1, 2, 3, 1]) {
            let (cpu, sorted) = (Cpu::with_threads(threads), sorted_by(input, |key| key));
            let (mut pairs, mut keys, mut spare) = (input.clone(), input[0].clone(), input.clone());
            cpu.sort(slices(&mut pairs), slices(&mut spare)).unwrap();
            cpu.sort([&mut keys], [&mut spare[0]]).unwrap();
            assert!(pairs == sorted && keys == sorted[0], "{length}");
            for mut keys in [keys.iter().rev().copied().collect(), keys] {
                cpu.sort([&mut keys], [&mut spare[0]]).unwrap();
                assert!(keys == sorted[0], "{length}, in order or in reverse");
            }
        }
    }
}

#[test]
fn the_processor_refuses_what_would_write_elsewhere() {
    let (cpu, keys, mut out) = (Cpu::with_threads(2), Vec::from_iter(0..100_000), vec![0; 100_000]);
    for bucket in [4, 256, 259, u32::MAX] {
        let wrong = |key| if key == 77_777 { bucket } else { key % 4 };
        let error = Err(Error::OutOfRange { key: 77_777, bucket, buckets: 4 });
        assert_eq!(cpu.multisplit([&keys], [&mut out], 4, wrong), error);
        assert_eq!(cpu.multisplit_by_sorting(&mut keys.clone(), 4, wrong), error);
    }
    for buckets in [2, 200] {
        let calls = AtomicU32::new(0);
        let fickle = |_| u32::from(calls.fetch_add(1, Ordering::Relaxed) > 150_000);
        assert_eq!(cpu.multisplit([&keys], [&mut out], buckets, fickle), Err(Error::Inconsistent));
    }
    for buckets in [0, 257] {
        assert_eq!(
            cpu.multisplit([&keys], [&mut out], buckets, |_| 0),
            Err(Error::Buckets(buckets))
        );
    }
    assert_eq!(cpu.multisplit([&keys], [&mut out[1..]], 1, |_| 0), Err(Error::Lengths));
}

#[test]
fn the_kernels_split_as_a_stable_sort_by_bucket() {
    let gpu = device();
    for (form, counts) in
        [(Form::Direct, [1, 7, 256]), (Form::Warp, [2, 33, 256]), (Form::Block, [1, 32, 256])]
    {
        for buckets in counts {
            let plan = gpu.plan(MODULO, buckets as usize, form).unwrap();
            let keys_plan =
                (buckets != 1).then(|| gpu.plan(MODULO, buckets as usize, form).unwrap());
            // The longest has several tiles in a stretch.
            let longest = (buckets == 32).then_some(1030 * plan.tile() + 9);
            let long = longest.into_iter().chain([70 * plan.tile() + 5]);
            for length in around(&[1, 32, plan.tile()]).into_iter().chain(long) {
                for input in &inputs(length)[..2] {
                    let (from, mut to) = (
                        gpu.upload([&input[0], &input[1]]).unwrap(),
                        gpu.allocate(length).unwrap(),
                    );
                    let (offsets, mut found) =
                        (gpu.multisplit(&plan, &[buckets], &from, &mut to).unwrap(), input.clone());
                    gpu.download(&to, slices(&mut found)).unwrap();
                    let wanted = expected(input, buckets);
                    assert!(
                        (&found, &offsets) == (&wanted.0, &wanted.1),
                        "{form:?}, {length} pairs, {buckets} buckets"
                    );
                    let Some(plan) = &keys_plan else { continue };
                    let (from, mut to) =
                        (gpu.upload([&input[0]]).unwrap(), gpu.allocate(length).unwrap());
                    assert_eq!(gpu.multisplit(plan, &[buckets], &from, &mut to), Ok(offsets));
                    gpu.download(&to, [&mut found[1]]).unwrap();
                    assert!(found[1] == wanted.0[0], "{form:?}, {length} keys, {buckets} buckets");
                }
            }
        }
    }
}

#[test]
fn the_kernels_sort_keys_and_pairs() {
    let gpu = device();
    for length in [0, 1, 129, 4096, 30_001] {
        for input in inputs(length) {
            let (mut pairs, mut keys) =
                (gpu.allocate(length).unwrap(), gpu.upload([&input[0]]).unwrap());
            gpu.copy(&gpu.upload([&input[0], &input[1]]).unwrap(), &mut pairs).unwrap();
            gpu.sort(&mut pairs, &mut gpu.allocate(length).unwrap()).unwrap();
            let start = std::time::Instant::now();
            gpu.sort(&mut keys, &mut gpu.allocate(length).unwrap()).unwrap();
            let (all_s, own_s) = (start.elapsed().as_secs_f64(), gpu.last_time_s().unwrap());
            assert!(length == 0 || 0.0 < own_s && own_s < all_s, "{own_s} of {all_s}");
            let (sorted, mut found) = (sorted_by(&input, |key| key), input);
            gpu.download(&pairs, slices(&mut found)).unwrap();
            assert!(found == sorted, "{length} pairs");
            gpu.download(&keys, [&mut found[1]]).unwrap();
            assert!(found[1] == sorted[0], "{length} keys");
        }
    }
}

#[test]
fn the_device_refuses_bad_buckets_functions_and_sizes() {
    let gpu = device();
    let plan = gpu
        .plan(
            "fn bucket(key: u32) -> u32 { return select(key % 4u, 260u, key == 777u); }",
            4,
            Form::Block,
        )
        .unwrap();
    let (from, mut to) =
        (gpu.upload([&Vec::from_iter(0..1000)]).unwrap(), gpu.allocate(1000).unwrap());
    assert_eq!(
        gpu.multisplit(&plan, &[], &from, &mut to),
        Err(Error::OutOfRange { key: 777, bucket: 260, buckets: 4 })
    );
    assert_eq!(
        gpu.multisplit(&plan, &[], &from, &mut gpu.allocate(999).unwrap()),
        Err(Error::Lengths)
    );
    assert!(matches!(gpu.plan::<1>("fn bucket(", 4, Form::Block), Err(Error::Function(_))));
    assert!(matches!(gpu.allocate::<1>(gpu.most_keys() + 1), Err(Error::TooLarge { .. })));
    assert_eq!(Gpu::find().is_err(), gpu.is_software());
}
