//! One-sided calls. Their buffers are transfers until a call completes them, and under `--buffers`
//! the program's own accesses to its windows go to the log.
#![allow(unsafe_code)]

use std::panic;

use rankscope_calls::{Class, Detail, ObjectKind, Role};
use rankscope_detector_interface::{LOCAL_CHANNEL, Spans, Touched};
use rankscope_guest::mpi::{Arguments, Handle};
use rankscope_guest::os::{clock, lock, shielded};
use rankscope_rawlog::event::Marker;
use rankscope_rawlog::touch::{Effect, Pieces, Touch};
use rankscope_tracer::buffers::area::Area;
use rankscope_tracer::sites::site_at;
use rankscope_tracer::{buffers, thread};

use crate::operation::Operation;
use crate::watcher::Watcher;

impl Watcher {
    /// For a call without a request.
    pub fn begin_one_sided(&self, arguments: &Arguments, operation: &Operation) {
        let key = (arguments.handle(Role::Object), arguments.rank(Role::Dest));
        let transfer = self.begin_transfer(operation);
        lock(&self.requests).one_sided.entry(key).or_default().extend(transfer);
    }

    /// A flush gives the buffers of a one-sided call with a request back too.
    pub fn await_flush(&self, arguments: &Arguments, request: u64) {
        if arguments.function.is_one_sided() {
            let key = (arguments.handle(Role::Object), arguments.rank(Role::Dest));
            lock(&self.requests).flushable.insert(request, key);
        }
    }

    /// After any call that succeeded. `window` is the one that it used.
    pub fn follow_windows(&self, arguments: &Arguments, window: Option<Handle>) {
        if let Some((window, (targets, _))) = window.zip(arguments.completed_targets()) {
            let (channel, mut requests) = (LOCAL_CHANNEL | window as u64, lock(&self.requests));
            let range = (window, *targets.start())..=(window, *targets.end());
            for transfer in
                requests.one_sided.range_mut(range.clone()).flat_map(|(_, all)| all.drain(..))
            {
                (self.detector.end_transfer)(transfer, channel);
            }
            // Another thread's flush completes the same transfers again.
            let is_gone = arguments.function.class == Class::FreeObject(ObjectKind::Window);
            (self.detector.receive)(channel, is_gone);
            let flushed =
                Vec::from_iter(requests.flushable.extract_if(|_, key| range.contains(key)));
            drop(requests);
            flushed.into_iter().for_each(|(request, _)| self.end_transfers(request, false));
        }
        if !self.tracer.settings.buffers {
            return;
        }
        let function = arguments.function;
        if matches!(function.class, Class::NewObject(_) | Class::FreeObject(_))
            || function.detail == Detail::Attach
        {
            let spans = Vec::from_iter(
                shielded(buffers::exposed).iter().map(|span| [span.start, span.end]),
            );
            // SAFETY: it is a slice.
            unsafe { (self.detector.expose)(Spans { start: spans.as_ptr(), length: spans.len() }) };
        }
        let completed = thread::with_current(|thread| std::mem::take(&mut thread.completed_ticks));
        let is_passive = matches!(function.detail, Detail::Unlock | Detail::Flush);
        (self.detector.returned)(clock::ticks(), completed.filter(|_| is_passive).unwrap_or(0));
    }
}

pub unsafe extern "C" fn touched(&Touched { ref spans, place, write, from, until }: &Touched) {
    // SAFETY: the detector passes a slice.
    let spans = unsafe { std::slice::from_raw_parts(spans.start, spans.length) };
    let log = || {
        thread::with_current(|thread| {
            let area = Area::of_pieces(spans.iter().map(|&[start, end]| start..end).collect());
            let (effect, site, all) = match area {
                None => {
                    (Effect::LateNews, 0, vec![Pieces { start: 0, bytes: 0, stride: 0, count: 0 }])
                }
                Some((area, _)) => {
                    let effect = if write { Effect::Write } else { Effect::Read };
                    (effect, site_at(thread.tracer, place as usize), area.strided(0))
                }
            };
            for pieces in all {
                let (window, target, displacement, function, datatype) = (0, 0, 0, None, 0);
                let touch = Touch {
                    window,
                    target,
                    displacement,
                    function,
                    site,
                    effect,
                    datatype,
                    from,
                    until,
                    pieces,
                };
                thread.mark(Marker::Touch(touch));
            }
        })
    };
    let _ = shielded(|| panic::catch_unwind(log));
}
