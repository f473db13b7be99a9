//! Imports the PyTorch profiler's traces, one file for each rank. Each is read twice, so that only a
//! few are in memory at a time.

mod collectives;
mod file;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use indexmap::IndexSet;
use rankscope_builder::device::{kind_of_call, kind_of_kernel, private_stream};
use rankscope_builder::{counted_warnings, region};
use rankscope_trace::rows::{DeviceEvent, DeviceKind, Region, SiteFrame};
use rankscope_trace::{Host, Meta, Name, Rank, Warning};
use rayon::prelude::*;

use self::collectives::{Kernel, Matched};
use self::file::{Category, Event, Job, RankFile};
use crate::FormatError;
use crate::import::{
    self, LATEST_NS, MOST_RANKS, MOST_THREADS, Outline, PartBuilder, RankBuilder, RankOutline,
};

/// What the first reading finds. Times are those of the wall clock.
struct Survey<'a> {
    path: &'a Path,
    job: Job,
    host: String,
    /// The main thread first.
    threads: IndexSet<Option<u64>>,
    extent_ns: [i64; 2],
    kernels: Vec<Kernel>,
}

struct Context {
    start_unix_ns: i64,
    matched: Matched,
    /// A call's site is the operator around it.
    operators: Mutex<IndexSet<Name>>,
}

fn survey(place: usize, path: &Path) -> Result<Survey<'_>, FormatError> {
    let RankFile { trace_events: events, distributed_info, base_time_nanoseconds, host_name } =
        RankFile::read(path)?;
    let job = distributed_info.unwrap_or(Job { rank: place as u32, world_size: 0 });
    let on_host = || {
        events
            .iter()
            .filter(|event| matches!(event.category(), Some(Category::Region | Category::Call)))
    };
    let threads = on_host().filter(|event| event.tid == event.pid).chain(on_host());
    let threads = IndexSet::from_iter(threads.map(|event| event.tid.whole()));
    if job.rank as usize >= MOST_RANKS || threads.len() > MOST_THREADS {
        let cause = format!(
            "it is of rank {} with {} threads, and the limits are {MOST_RANKS} and {MOST_THREADS}",
            job.rank,
            threads.len()
        );
        return Err(FormatError::file(path, cause, "copy the file again"));
    }
    let (mut extent_ns, mut kernels) = ([i64::MAX, i64::MIN], Vec::new());
    for (at, event @ &Event { name, .. }) in events.iter().enumerate() {
        let [start_ns, end_ns] = event
            .during()
            .unwrap_or_default()
            .map(|ns| ns.saturating_add(base_time_nanoseconds.max(0)));
        extent_ns = [extent_ns[0].min(start_ns), extent_ns[1].max(end_ns)];
        if event.category() == Some(Category::Kernel)
            && kind_of_kernel(&name) == DeviceKind::Communication
        {
            kernels.push(Kernel {
                rank: Rank(job.rank),
                event: at,
                kind: (event.args.group.name(), name),
                start_ns,
                end_ns,
            });
        }
    }
    Ok(Survey {
        path,
        job,
        host: host_name.unwrap_or_else(|| "unknown".to_owned()),
        threads,
        extent_ns,
        kernels,
    })
}

/// By rank.
fn survey_all(paths: &[PathBuf]) -> Result<BTreeMap<u32, Survey<'_>>, FormatError> {
    let mut all = BTreeMap::<_, Survey>::new();
    for survey in
        Vec::from_par_iter(paths.par_iter().enumerate().map(|(place, path)| survey(place, path)))
    {
        let survey @ Survey { path, job: Job { rank, .. }, extent_ns: [from_ns, to_ns], .. } =
            survey?;
        let refused = |cause| {
            Err(FormatError::file(
                path,
                cause,
                "name one file for each rank, all of the same steps of one job",
            ))
        };
        let apart = all
            .values()
            .next()
            .filter(|first| first.extent_ns[0] > to_ns || first.extent_ns[1] < from_ns);
        if let Some(other) = all.get(&rank) {
            return refused(format!("it is of rank {rank}, as {} is", other.path.display()));
        } else if let Some(other) = apart {
            return refused(format!("it has no time in common with {}", other.path.display()));
        } else if to_ns - from_ns > LATEST_NS / 4 {
            return refused("its events are years apart".to_owned());
        }
        all.insert(rank, survey);
    }
    Ok(all)
}

pub fn import(paths: &[PathBuf], dir: &Path) -> Result<Meta, FormatError> {
    let surveys = &survey_all(paths)?;
    let kernels =
        Vec::from_iter(surveys.values().flat_map(|survey| survey.kernels.iter().copied()));
    let start_unix_ns = surveys.values().map(|survey| survey.extent_ns[0]).min().unwrap_or(0);
    let context = &Context {
        start_unix_ns,
        matched: collectives::matched(&kernels),
        operators: Mutex::default(),
    };
    let mut outline =
        Outline { start_unix_ns, programs: vec!["PyTorch".to_owned()], ..Outline::default() };
    let mut hosts = IndexSet::<&str>::new();
    for (&rank, survey) in surveys {
        let (host, threads) =
            (hosts.insert_full(&survey.host).0 as u32, survey.threads.len().max(1) as u32);
        outline.ranks.resize(rank as usize, RankOutline { threads: 1, ..RankOutline::default() });
        outline.ranks.push(RankOutline { host, threads, program: 0 });
    }
    outline
        .hosts
        .extend(hosts.iter().map(|&name| Host { name: name.to_owned(), ..Host::default() }));
    outline.add_world();
    let (given, all) = (
        surveys.len(),
        surveys
            .values()
            .map(|Survey { job, .. }| job.world_size.max(u64::from(job.rank) + 1))
            .max()
            .unwrap_or(0),
    );
    outline.warnings.extend((all > given as u64).then_some(Warning::SomeRanks { given, all }));
    let unmatched = if given > 1 { kernels.len() - context.matched.len() } else { 0 };
    outline.warnings.extend(counted_warnings(&[(unmatched as u64, Warning::UnmatchedKernels)]));

    let read = |mut ranks: Range<u32>, part: &mut PartBuilder| {
        ranks.try_for_each(|rank| {
            let mut builder = part.rank(Rank(rank), 1);
            surveys.get(&rank).map(|survey| replay(context, survey, &mut builder)).transpose()?;
            Ok(builder.finish()?)
        })
    };
    let frames = |site, key: &[u64]| {
        let function =
            context.operators.lock().unwrap_or_else(PoisonError::into_inner)[key[0] as usize];
        vec![SiteFrame { site, function: Some(function), module: function, ..SiteFrame::default() }]
    };
    let mut meta = import::import(outline, dir, read, frames)?;
    meta.warnings.retain(|warning| !matches!(warning, Warning::NoCalls(_) | Warning::NoRecords(_)));
    // The ranks without a file have their own warning, and no file is cut off.
    meta.complete = true;
    Ok(meta)
}

fn replay(
    context: &Context,
    survey: &Survey,
    builder: &mut RankBuilder,
) -> Result<(), FormatError> {
    let (file, rank) = (RankFile::read(survey.path)?, builder.rank);
    let shift_ns = file.base_time_nanoseconds.max(0) - context.start_unix_ns;
    let [from_ns, to_ns] = survey.extent_ns.map(|ns| ns - context.start_unix_ns);
    builder.facts.extent_ns = Some((from_ns, to_ns));
    // By thread: the open regions with their ends, and the end of the last call.
    let mut threads = vec![(Vec::<(i64, Name)>::new(), 0); survey.threads.len() + 1];
    for (at, event @ &Event { name, ref args, .. }) in file.trace_events.iter().enumerate() {
        let [start_ns, end_ns] = event
            .during()
            .unwrap_or_default()
            .map(|ns| ns.saturating_add(shift_ns).clamp(from_ns, to_ns));
        let thread = survey.threads.get_index_of(&event.tid.whole()).unwrap_or(0);
        let ((open, free_ns), thread) = (&mut threads[thread], thread as u32);
        let row = |kind| DeviceEvent {
            thread,
            kind,
            name,
            start_ns,
            correlation: args.correlation.whole(),
            ..<_>::default()
        };
        let stream = || {
            let [device, id] = [args.device.whole().or(event.pid.whole()), args.stream.whole()]
                .map(|number| number.unwrap_or(0) as u32);
            Some(private_stream(rank, device, id))
        };
        while open.pop_if(|(until_ns, _)| *until_ns <= start_ns).is_some() {}
        match (event.category(), kind_of_call(&name)) {
            (Some(Category::Region), _) => {
                open.push((end_ns, name));
                builder.region(
                    region::begun(rank, thread, (Region::USER.into(), name), start_ns),
                    Some(end_ns),
                );
            }
            // The driver's call inside the runtime's is part of that.
            (Some(Category::Call), Some(kind)) if start_ns >= *free_ns || end_ns > *free_ns => {
                *free_ns = end_ns;
                let number = |name| {
                    context
                        .operators
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert_full(name)
                        .0
                };
                let site =
                    open.last().map(|&(_, name)| builder.sites.number(&[number(name) as u64]));
                builder.device(DeviceEvent { site, ..row(kind) }, None, end_ns);
            }
            (Some(Category::Kernel), _) => {
                let (collective, members) = context.matched.get(&(rank, at)).copied().unzip();
                builder.device(
                    DeviceEvent {
                        collective,
                        members: members.unwrap_or(0),
                        ..row(kind_of_kernel(&name))
                    },
                    stream(),
                    end_ns,
                );
            }
            (Some(Category::Copy), _) => builder.device(
                DeviceEvent { bytes: args.bytes.whole().unwrap_or(0), ..row(DeviceKind::Copy) },
                stream(),
                end_ns,
            ),
            _ => {}
        }
    }
    Ok(())
}
