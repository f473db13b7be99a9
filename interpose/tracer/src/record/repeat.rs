//! A short cut for the most frequent calls. The same argument bits from the same call path give the
//! same entry record, so the thread remembers the record's number and skips every lookup.
//! A send or a receive that differs only in its tag writes that into a copy of the record.

use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, Function, Role};
use rankscope_guest::mpi::Arguments;
use rankscope_guest::os::clock;
use rankscope_rawlog::event::{self, Exit};

use crate::audit::GREATEST_TAG;
use crate::cache::ANY_CHANGE;
use crate::thread::{MEMO_BITS, Memo, OpenCall, Scratch, TEMPLATES, Template, Thread};

/// Far above the epochs that a run can reach.
const BLOCK_SHIFT: u32 = 40;

pub(super) const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

type Key = [u64; 6];

/// A call that is taking the short cut.
#[derive(Clone, Copy)]
pub struct Repeat {
    slot: u8,
    /// Its request, if it has one.
    pub handle: u64,
}

/// Everything that the entry of a function with a plain entry depends on.
#[inline(always)]
fn key(arguments: &Arguments, site: u32) -> Option<Key> {
    // Garbage in the upper half of a word can only cause a miss.
    let word = |role| arguments.word(role).unwrap_or(0) as u64;
    let int = |role| u64::from(arguments.int(role).unwrap_or(0).cast_unsigned());
    // Only an exchange has two, and two that mix to another's bits are as unlikely as a wrong hash.
    let both = |sent: u64, received: u64| sent.wrapping_add(received.wrapping_mul(MIXER));
    let is_null = |role| u64::from(arguments.word(role) == Some(0));
    let mut buffers = is_null(Role::SendBuf) | is_null(Role::Buf) | is_null(Role::RecvBuf) << 1;
    if arguments.has(Role::Operator) {
        let in_place = arguments.mpi.abi.in_place as u64;
        let [sent, received] = [word(Role::SendBuf), word(Role::RecvBuf)];
        let oddities = [sent == in_place, received == in_place, sent == received];
        buffers = oddities.into_iter().fold(buffers, |bits, bit| bits << 1 | u64::from(bit));
    }
    Some([
        u64::from(site) | buffers << 32,
        if arguments.has(Role::Handles) { arguments.request(0)? } else { word(Role::Comm) },
        both(word(Role::Type), word(Role::RecvType)),
        both(word(Role::Count), word(Role::RecvCount)),
        int(Role::Dest) | int(Role::Root) | int(Role::Tag) << 32,
        int(Role::Source) | int(Role::RecvTag) << 32 | word(Role::Operator),
    ])
}

#[inline(always)]
fn index(key: &Key) -> usize {
    let hash =
        key[0] ^ key[1] << 9 ^ key[3] << 20 ^ key[4].rotate_left(14) ^ key[5].rotate_left(17);
    (hash.wrapping_mul(MIXER) >> (64 - MEMO_BITS)) as usize
}

#[inline(always)]
pub(super) fn stamp(epoch: u64, block: u32) -> u64 {
    epoch ^ u64::from(block) << BLOCK_SHIFT
}

/// `epoch` must have been read before the entry was worked out.
#[inline(always)]
pub fn remember(thread: &mut Thread, arguments: &Arguments, epoch: u64, call: &Scratch) {
    let (site, entry) = (call.entry.site, call.written);
    if arguments.function.has_plain_entry()
        && let Some(key) = key(arguments, site)
    {
        let (stamp, symbol) = (stamp(epoch, entry.block), arguments.frame.symbol() as u32);
        thread.memos[index(&key)] =
            Memo { key, stamp, symbol, shape: entry.shape, ..Memo::default() };
        let mut words = [0; _];
        if let Some(start) =
            words.get_mut(..call.words.len()).filter(|_| has_one_tag(arguments.function))
        {
            start.copy_from_slice(&call.words);
            let (key, length) = (without_tag(key), call.words.len() as u32);
            thread.templates[index(&key) % TEMPLATES] =
                Template { key, epoch, symbol, length, words };
        }
    }
}

#[inline(always)]
pub fn has_one_tag(function: &Function) -> bool {
    matches!(function.class, Class::Send(_) | Class::Receive)
}

#[inline(always)]
fn without_tag([site, comm, datatype, count, to, from]: Key) -> Key {
    [site, comm, datatype, count, (to as u32).into(), (from as u32).into()]
}

/// Writes the entry if it is remembered with another tag.
#[inline(always)]
pub fn begin_with_new_tag(
    thread: &mut Thread,
    arguments: &Arguments,
    symbol: usize,
) -> Option<Repeat> {
    let key = key(arguments, thread.sites.known(arguments.caller(), symbol)?)?;
    let tag = arguments.int(Role::Tag).or(arguments.int(Role::RecvTag))?;
    let (epoch, block, wanted) = (ANY_CHANGE.now(), thread.stream.roomy_block()?, without_tag(key));
    let template = &mut thread.templates[index(&wanted) % TEMPLATES];
    let is_known = (template.epoch, template.symbol) == (epoch, symbol as u32)
        && template.key.iter().zip(wanted).all(|(&a, b)| a == b);
    // A wildcard or an invalid tag takes the long way.
    if !is_known
        || !(0..=GREATEST_TAG.load(Relaxed)).contains(&tag)
        || thread.repeating | thread.open.len() != 0
    {
        return None;
    }
    event::set_tag(&mut template.words, tag);
    let now = clock::ticks();
    if thread.must_look_for_cpu_wait(now) {
        return None;
    }
    (thread.repeating, thread.repeating_pc) = (arguments.caller().sp, arguments.caller().pc);
    let Template { words, length, .. } = &thread.templates[index(&wanted) % TEMPLATES];
    let shape = thread.stream.write_short(&words[..*length as usize], now);
    let memo = &mut thread.memos[index(&key)];
    (memo.key, memo.symbol, memo.shape) = (key, symbol as u32, shape);
    // Its last exit is still good in the same block, and most exits have no tag.
    if std::mem::replace(&mut memo.stamp, stamp(epoch, block)) != memo.stamp {
        memo.exit[0] = 0;
    }
    Some(Repeat { slot: index(&key) as u8, handle: key[1] })
}

/// Writes the entry if it is remembered.
#[inline(always)]
pub fn begin(thread: &mut Thread, arguments: &Arguments, symbol: usize) -> Option<Repeat> {
    let key = key(arguments, thread.sites.known(arguments.caller(), symbol)?)?;
    let slot = &thread.memos[index(&key)];
    let current = slot.stamp == stamp(ANY_CHANGE.now(), thread.stream.roomy_block()?);
    if !current || slot.symbol != symbol as u32 || thread.repeating | thread.open.len() != 0 {
        return None;
    }
    // Word by word: a wider comparison would have to wait for the key to reach memory.
    if slot.key.iter().zip(key).any(|(&a, b)| a != b) {
        return None;
    }
    let now = clock::ticks();
    if thread.must_look_for_cpu_wait(now) {
        return None;
    }
    (thread.repeating, thread.repeating_pc) = (arguments.caller().sp, arguments.caller().pc);
    thread.stream.repeat(slot.shape, || now);
    Some(Repeat { slot: index(&key) as u8, handle: key[1] })
}

/// Writes the exit of a call that succeeded. False if that takes more than the usual.
#[inline(always)]
pub fn end(thread: &mut Thread, arguments: &Arguments, call: Repeat) -> bool {
    let now = clock::ticks();
    if thread.must_look_for_cpu_wait(now) {
        return false;
    }
    let slot = &mut thread.memos[usize::from(call.slot)];
    let is_current = |block| slot.stamp == stamp(ANY_CHANGE.now(), block);
    let current = thread.stream.roomy_block().is_some_and(is_current);
    if !current || thread.repeating != arguments.caller().sp {
        return false;
    }
    thread.repeating = 0;
    let [head, made] = Exit::words(0, arguments.made_handle().unwrap_or(0));
    let mut exit = [2, head, made, 0, 0, 0, 0];
    arguments.for_each_completion(&[call.handle], |completion| {
        let [index, source, tag, bytes] = completion.words();
        exit = [6, head, made, index, source, tag, bytes];
    });
    let compared = if arguments.has(Role::Status) { exit.len() } else { 3 };
    if slot.exit.iter().zip(exit).take(compared).all(|(&a, b)| a == b) {
        thread.stream.repeat(slot.exit_shape, || now);
    } else {
        slot.exit = exit;
        slot.exit_shape = thread.stream.write_short(&slot.exit[1..][..exit[0] as usize], now);
    }
    true
}

/// Leaves a call that began on the short cut to the long way, as when another nests in it.
#[inline(always)]
pub fn hand_over(thread: &mut Thread) {
    if thread.repeating != 0 {
        let sp = std::mem::take(&mut thread.repeating);
        thread.open.push(OpenCall { sp, pc: thread.repeating_pc, logged: true, uses_files: false });
    }
}
