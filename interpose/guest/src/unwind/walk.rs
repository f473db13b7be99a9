//! Unwinds a thread that was stopped at any instruction. Safe in a signal handler that runs
//! [shielded](crate::os::shielded): it asks nothing of the loader, and checks each read.

use rustc_hash::FxHashMap;

use super::loaded::{List, Loaded, Pin};
use super::rule::{Layout, Rule};
use crate::elf::Object;
use crate::frame::Registers;
use crate::memory::{Copied, Memory};
use crate::processor::{CODE_ADDRESS_BITS, Callee, callee};

const MOST_FRAMES: usize = 4096;
/// Bounds a thread's memory.
const MOST_PLACES: usize = 2048;
/// OpenBLAS's kernels have no usable rules, and up to 32 KiB of stack.
const SEARCHED_BYTES: usize = 64 << 10;
/// A word that a search finds is taken for a return address if so many callers follow from it.
const CONFIRMING_FRAMES: usize = 16;

#[derive(Clone, Copy)]
pub struct Stopped {
    /// An unknown frame pointer is 0.
    pub registers: Registers,
    /// The register for the return address; 0 where there is none or it is unknown.
    pub link: usize,
}

#[derive(Clone, Copy)]
pub struct Visited<'a> {
    /// `None` for generated code.
    pub loaded: Option<&'a Loaded>,
    /// In the call that it has made, or where it was stopped.
    pub address: usize,
    /// 0 if unknown.
    pub function_start: usize,
    pub sp: usize,
}

#[derive(Clone, Copy)]
struct Place {
    /// In the list.
    object: usize,
    layout: Layout,
    /// Of the instruction that ends here, if that is a call.
    callee: Option<Callee>,
}

#[derive(Default)]
pub struct Unwinder {
    list: List,
    places: FxHashMap<usize, Place>,
    frames: Vec<(Option<Place>, usize, usize)>,
}

/// A finished walk. No object is unloaded while it lives.
pub struct Walked<'a> {
    unwinder: &'a Unwinder,
    pin: Pin,
    /// It reached the start of the thread.
    pub is_whole: bool,
}

impl Walked<'_> {
    /// Innermost first, without the function that starts the thread.
    pub fn frames(&self) -> impl Iterator<Item = Visited<'_>> {
        self.unwinder.frames.iter().map(|&(place, address, sp)| Visited {
            loaded: place.map(|place| &*self.unwinder.list[place.object]),
            address,
            function_start: place.map_or(0, |place| place.layout.function_start),
            sp,
        })
    }

    pub fn object<'a>(
        &'a self,
        loaded: &'a Loaded,
        memory: &mut impl Memory,
    ) -> Option<Object<'a>> {
        self.pin.object(loaded, memory)
    }
}

struct Walk<'a, M> {
    unwinder: &'a mut Unwinder,
    pin: &'a Pin,
    memory: &'a mut M,
    /// An address that should be code is in no known object.
    lacks_code: bool,
}

impl Unwinder {
    /// `None` while the program unloads a library.
    pub fn walk(&mut self, from: Stopped, memory: &mut impl Memory) -> Option<Walked<'_>> {
        let pin = Pin::new(from.registers.pc)?;
        self.take_up(pin.list(false));
        let mut walk = Walk { unwinder: self, pin: &pin, memory, lacks_code: false };
        let mut is_whole = walk.run(from);
        if walk.lacks_code && walk.unwinder.take_up(pin.list(true)) {
            is_whole = walk.run(from);
        }
        Some(Walked { unwinder: self, pin, is_whole })
    }

    /// Whether the list is new.
    fn take_up(&mut self, list: List) -> bool {
        let is_new = !List::ptr_eq(&self.list, &list);
        if is_new || self.places.len() > MOST_PLACES {
            self.places.clear();
            self.list = list;
        }
        is_new
    }
}

impl<M: Memory> Walk<'_, M> {
    fn run(&mut self, Stopped { registers: mut frame, mut link }: Stopped) -> bool {
        self.unwinder.frames.clear();
        let mut address = frame.pc;
        for _ in 0..MOST_FRAMES {
            let place = self.place(address);
            let layout = place.map(|place| place.layout).unwrap_or_default();
            if layout.is_root {
                return true;
            }
            self.lacks_code |= place.is_none();
            self.unwinder.frames.push((place, address, frame.sp));
            let by_rule = self.follow(layout, frame, std::mem::take(&mut link));
            let Some(caller) = by_rule.or_else(|| self.search(layout, frame)) else { break };
            let was_interrupted = layout.rule.is_some_and(Rule::leaves_signal_handler);
            (frame, address) = (caller, caller.pc.wrapping_sub(usize::from(!was_interrupted)));
        }
        false
    }

    fn place(&mut self, address: usize) -> Option<Place> {
        let Unwinder { list, places, .. } = &mut *self.unwinder;
        if let Some(&place) = places.get(&address) {
            return Some(place);
        }
        let number = list.partition_point(|loaded| loaded.code.start <= address).checked_sub(1)?;
        let loaded = Some(&list[number]).filter(|loaded| loaded.code.contains(&address))?;
        let object = self.pin.object(loaded, self.memory)?;
        let layout = Layout::at(&object, address).unwrap_or_default();
        let code = object.bytes_from(address - 7).and_then(|code| code.first_chunk().copied());
        let callee = code.and_then(|code| callee(code, address + 1));
        Some(*places.entry(address).or_insert(Place { object: number, layout, callee }))
    }

    /// `None` also if the rule is wrong, as in assembly that moves the stack pointer silently.
    fn follow(&mut self, layout: Layout, frame: Registers, link: usize) -> Option<Registers> {
        let rule = layout.rule?;
        let caller = rule.caller(frame, link, |address, _| self.memory.word(address))?;
        if rule.leaves_signal_handler() {
            return Some(caller);
        }
        let place = self.place(caller.pc - 1);
        self.lacks_code |= place.is_none();
        let is_signal = place?.layout.rule.is_some_and(Rule::leaves_signal_handler);
        (is_signal || place?.callee.is_some()).then_some(caller)
    }

    /// Looks up the stack for the return address. Earlier calls have left theirs there too, and by
    /// chance those may lead into the live frames. Where they do, a call has the wrong target, so
    /// the search goes on: up to that call, and further for a call of this very function. A tail
    /// call looks the same, but then nothing better is found.
    fn search(&mut self, layout: Layout, frame: Registers) -> Option<Registers> {
        let list = &self.unwinder.list;
        let all_code = list.first()?.code.start + 1..=list.last()?.code.end;
        let mut best: Option<(Registers, usize)> = None;
        // It may run past the stack's end, into memory that another thread frees.
        let mut above = Copied::default();
        for slot in (frame.sp..frame.sp.saturating_add(SEARCHED_BYTES)).step_by(8) {
            let Some(pc) = above.word(slot).map(|word| word & CODE_ADDRESS_BITS) else {
                break;
            };
            let place = all_code.contains(&pc).then(|| self.place(pc - 1)).flatten();
            let Some(callee) = place.and_then(|place| place.callee) else { continue };
            let is_direct = callee == Callee::At(layout.function_start);
            let is_near = best.is_none_or(|(_, odd_call)| slot < odd_call);
            if is_direct || (is_near && self.may_call(pc, layout.function_start)) {
                let (sp, saved_fp) = Rule::around(layout.rule, slot);
                let fp = saved_fp.and_then(|slot| self.memory.word(slot)).unwrap_or(frame.fp);
                let caller = Registers { pc, sp, fp };
                match self.first_odd_call(caller) {
                    Some(odd_call) if is_direct || odd_call == usize::MAX => return Some(caller),
                    Some(odd_call) if best.is_none_or(|best| odd_call > best.1) => {
                        best = Some((caller, odd_call))
                    }
                    _ => {}
                }
            }
        }
        best.map(|(caller, _)| caller)
    }

    fn may_call(&mut self, return_address: usize, function: usize) -> bool {
        match self.place(return_address - 1).and_then(|place| place.callee) {
            // A stub that leads to another library is no function's start.
            Some(Callee::At(start)) => {
                start == function
                    || self.place(start).is_some_and(|place| place.layout.function_start != start)
            }
            Some(Callee::Computed) => true,
            None => false,
        }
    }

    /// The stack pointer of the first caller whose call does not lead to the frame below it, or the
    /// greatest number. `None` if the callers are no callers at all.
    fn first_odd_call(&mut self, mut frame: Registers) -> Option<usize> {
        let mut odd_call = usize::MAX;
        for _ in 0..CONFIRMING_FRAMES {
            let Some(Place { layout, .. }) = self.place(frame.pc.wrapping_sub(1)) else { break };
            match self.follow(layout, frame, 0) {
                _ if layout.is_root || layout.rule.is_none_or(Rule::leaves_signal_handler) => break,
                Some(caller) => frame = caller,
                // The frame pointer may be lost.
                None => return layout.rule?.needs_frame_pointer().then_some(odd_call),
            }
            if odd_call == usize::MAX && !self.may_call(frame.pc, layout.function_start) {
                odd_call = frame.sp;
            }
        }
        Some(odd_call)
    }
}
