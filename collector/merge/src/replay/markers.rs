//! Turns a rank's markers into rows.

use rankscope_builder::region::{begun, ended, of_openmp, of_tracer};
use rankscope_rawlog::event::{Gauge, Marker, Scope};
use rankscope_trace::Name;
use rankscope_trace::rows::{CpuWait, Region, State, StateSource};

use super::Half;
use super::stretch::Replay;

impl Replay<'_> {
    #[inline(never)]
    pub(super) fn marker(&mut self, thread: u32, marker: Marker, ticks: u64) {
        let rank = self.rank;
        let time_ns = self.clock.ns(ticks);
        match marker {
            _ if self.half == Half::Traffic && !matches!(marker, Marker::Ended | Marker::Lost) => {}
            Marker::Enter { scope, key, site } => {
                let row = begun(rank, thread, self.kind_and_name(scope, key), time_ns);
                let site = self.sites.get(&site).copied();
                self.state.regions.take_turns(thread, scope, time_ns, self.sink);
                self.state.regions.enter((scope, key), Region { site, ..row });
            }
            Marker::Leave { scope, key } => {
                self.state.regions.leave(thread, (scope, key), time_ns, self.sink)
            }
            Marker::Join { team } => self.state.regions.join(team, time_ns, self.sink),
            Marker::Flushed { ticks: spent } | Marker::Forked { ticks: spent } => {
                let name = match marker {
                    Marker::Forked { .. } => of_openmp(Region::FORK),
                    _ => of_tracer(Region::FLUSH),
                };
                let row = begun(rank, thread, name, self.clock.ns(ticks.saturating_sub(spent)));
                self.sink.write(|tables| tables.regions.push(ended(row, Some(time_ns))));
            }
            Marker::Paused(true) => self.state.regions.pause(rank, time_ns, self.sink),
            Marker::Paused(false) => self.state.regions.resume(time_ns, self.sink),
            Marker::State { peruse, gauge, value } => {
                let name = Name::from(match gauge {
                    Gauge::PostedQueue => State::POSTED_QUEUE,
                    Gauge::UnexpectedQueue => State::UNEXPECTED_QUEUE,
                    Gauge::ActiveRequests => State::ACTIVE_REQUESTS,
                    Gauge::Transfers => State::TRANSFERS,
                });
                let source = if peruse { StateSource::Peruse } else { StateSource::MpiT };
                let row = State { rank, thread, time_ns, source, name, value };
                self.sink.write(|tables| tables.states.push(row));
            }
            Marker::CpuWait { ns, ticks: all, last_ticks } => {
                let [all_ns, last_ns] = [all, last_ticks]
                    .map(|back| time_ns - self.clock.ns(ticks.saturating_sub(back)));
                let waited_ns = all_ns.min(ns.try_into().unwrap_or(i64::MAX));
                // Where one step takes most of the time, the wait is what made it so long.
                let duration_ns =
                    if last_ns > all_ns / 2 { last_ns.max(waited_ns).min(all_ns) } else { all_ns };
                let start_ns = time_ns - duration_ns;
                let row = CpuWait { rank, thread, start_ns, duration_ns, waited_ns };
                self.sink.write(|tables| tables.cpu_waits.push(row));
            }
            Marker::Ended => {
                self.state.regions.end_thread(thread, time_ns, self.sink);
                self.state
                    .operations
                    .iter_mut()
                    .for_each(|operations| operations.end_thread(thread));
                self.state.vacant.insert(thread, time_ns);
            }
            Marker::File(access) => {
                let row = self.files.row(thread, &access, ticks);
                let last_return = ticks
                    .saturating_sub(access.first_ticks)
                    .saturating_add(access.amounts.span_ticks);
                self.state.last_ticks = self.state.last_ticks.max(last_return);
                self.sink.write(|tables| tables.io.extend(row));
            }
            Marker::Range { name, ticks: length } => {
                let start_ns = self.clock.ns(ticks.saturating_sub(length));
                let row =
                    begun(rank, thread, self.kind_and_name(Scope::User, name.into()), start_ns);
                self.sink.write(|tables| tables.regions.push(ended(row, Some(time_ns))));
            }
            Marker::Device(record) => {
                _ = self.state.devices.add(&self.details, thread, record, ticks)
            }
            Marker::Touch(touch) => {
                let function = touch.function.and_then(|id| self.functions.get(&id.into()));
                let row = self.details.window_access(&touch, function);
                self.sink.write(|tables| tables.window_accesses.extend(row));
            }
            Marker::Lost => self.lose_track(),
            // The cursor has folded these into their calls.
            Marker::Abandoned | Marker::Counters(_) | Marker::Tally { .. } => {}
        }
    }

    fn kind_and_name(&self, scope: Scope, key: u64) -> (Name, Name) {
        match scope {
            Scope::User => {
                let name = self.log.defined.region_names.get(&(key as u32));
                (Region::USER.into(), name.copied().unwrap_or_default())
            }
            Scope::Parallel => of_openmp(Region::PARALLEL),
            Scope::Barrier => of_openmp(Region::BARRIER),
            Scope::Critical => of_openmp(Region::CRITICAL),
            Scope::Taskwait => of_openmp(Region::TASKWAIT),
            Scope::Task => of_openmp(Region::TASK),
        }
    }

    #[inline(never)]
    pub(super) fn end_vacancy(&mut self, thread: u32, end_ns: Option<i64>) {
        if let Some(start_ns) = self.state.vacant.remove(&thread) {
            let row = begun(self.rank, thread, of_tracer(Region::ENDED), start_ns);
            self.sink.write(|tables| tables.regions.push(ended(row, end_ns)));
        }
    }
}
