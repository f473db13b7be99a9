use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_rawlog::block::Header;
use rankscope_rawlog::definition::{Definition, Frame, Site};
use rankscope_rawlog::{COUNTER_LIMIT, Decoder, Encoder, Poll, Record};

fn decode(payload: Vec<u8>) -> Vec<(Vec<u64>, u64)> {
    let mut decoder = Decoder::default();
    decoder.start_block(payload, 0, false);
    let mut records = Vec::new();
    while let Ok(Some(record)) = decoder.next_record() {
        records.push(match record {
            Record::Words { words, ticks } => (words.to_vec(), ticks),
            Record::Fold { count, inside_ticks, ticks } => {
                (vec![FOLDED, count.into(), inside_ticks.into()], ticks)
            }
        });
    }
    records
}

const FOLDED: u64 = 999;

/// Polls of 3 ticks each, by their caller and their start.
fn polls(polls: &[(u64, u64)]) -> Vec<(Vec<u64>, u64)> {
    let (mut encoder, mut page) = (Encoder::new(0), Vec::new());
    for &(caller, start) in polls {
        let entry = encoder.write(&mut page, &[caller, start], || start);
        let poll = Poll { entry, caller: [caller, 0], exit: &[1], returned: start + 3 };
        match encoder.continues_run(entry, 100) {
            true => encoder.fold(&mut page, &poll),
            false => encoder.begin_run(&mut page, &poll),
        }
    }
    decode(page)
}

#[test]
fn the_polls_of_one_caller_fold() {
    let records = polls(&[(7, 10), (7, 20), (7, 30), (7, 40)]);
    assert_eq!(records, [(vec![7, 10], 10), (vec![1], 13), (vec![FOLDED, 3, 9], 43)]);
}

#[test]
fn counters_change_in_place_and_leave_later_records_alone() {
    let (mut encoder, mut page) = (Encoder::new(0), Vec::new());
    let counters = encoder.write_counting(&mut page, &[300, 1, 1, 1, 1], 5);
    for ticks in [7, 9] {
        encoder.write(&mut page, &[8], || ticks);
    }
    encoder.update(&mut page, counters, [0, 128, 0x123_4567, COUNTER_LIMIT - 1]);
    page.truncate(encoder.length());
    let first = vec![300, 0, 128, 0x123_4567, COUNTER_LIMIT - 1];
    assert_eq!(decode(page), [(first, 5), (vec![8], 7), (vec![8], 9)]);
}

#[test]
fn computation_between_polls_ends_the_run() {
    let records = polls(&[(7, 10), (7, 20), (7, 500)]);
    assert_eq!(records[2..], [(vec![FOLDED, 1, 3], 23), (vec![7, 500], 500), (vec![1], 503)]);
}

#[test]
fn a_definition_with_a_field_from_the_future_still_reads() {
    let site = Definition::from(Site {
        id: 3,
        frames: vec![Frame { module: 1, offset: u64::MAX }],
        depth: 1,
    });
    let words = [site.to_words(), vec![42]].concat();
    assert_eq!(Definition::from_words(&words), Some(site));
}

fn records() -> impl Strategy<Value = Vec<(Vec<u64>, u32)>> {
    let word = prop_oneof![4 => 0..3u64, 1 => any::<u64>()];
    prop::collection::vec((prop::collection::vec(word, 1..6), any::<u32>()), 0..300)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_cut_of_a_block_gives_a_prefix_of_what_was_written(records in records(), cut in 0..4000usize) {
        let (mut encoder, mut page, mut ticks) = (Encoder::new(0), Vec::new(), 0);
        let mut written = Vec::new();
        for (words, delay) in records {
            ticks += u64::from(delay);
            let (prefix, last) = words.split_at(if words.len() == 5 { 3 } else { 0 });
            if !prefix.is_empty() {
                encoder.write_prefix(&mut page, prefix);
            }
            encoder.write(&mut page, last, || ticks);
            written.push((words, ticks));
        }
        prop_assert_eq!(&decode(page.clone()), &written);
        page.truncate(cut);
        prop_assert!(written.starts_with(&decode(page)));
    }

    #[test]
    fn callers_that_take_turns_keep_their_counts_in_constant_room(callers in prop::collection::vec(7..12u64, 1..400)) {
        let starts = Vec::from_iter(callers.iter().copied().zip((10..).step_by(10)));
        let records = polls(&starts);
        let (mut counts, mut last) = ([0; 12], 0);
        for (words, _) in &records {
            match words[..] {
                [FOLDED, count, inside] => {
                    prop_assert_eq!(inside, 3 * count);
                    counts[last] += count;
                }
                [caller, _] => {
                    last = caller as usize;
                    counts[last] += 1;
                }
                _ => {}
            }
        }
        for caller in 7..12 {
            prop_assert_eq!(counts[caller as usize], callers.iter().filter(|&&other| other == caller).count() as u64);
        }
        prop_assert_eq!(records.last().unwrap().1, 10 * callers.len() as u64 + 3);
        prop_assert!(records.len() <= 5 * 5);
    }

    #[test]
    fn noise_decodes_to_no_more_records_than_bytes(noise in prop::collection::vec(prop_oneof![0..6u8, any::<u8>()], 0..200)) {
        prop_assert!(decode(noise.clone()).len() <= noise.len() / 2);
    }

    #[test]
    fn one_flipped_bit_spoils_a_sealed_header(bit in 0..36 * 8usize) {
        let header = Header::open(2, 7, 1 << 40).sealed(b"payload");
        let mut bytes = header.to_bytes();
        prop_assert_eq!(Header::parse(&bytes), Some(header));
        bytes[bit / 8] ^= 1 << (bit % 8);
        prop_assert_eq!(Header::parse(&bytes), None);
    }
}
