use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use rankscope_formats::Source;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_merge::{Options, folder};
use rankscope_query::selection::Scope;
use rankscope_trace::{Trace, TraceError};
use rankscope_waits::{Diagnosis, diagnosis, diagnosis_in, stored_diagnosis};
use rankscope_work::{Steps, Team};

use crate::selection::SelectionArgs;
use crate::team::{self, Company, TeamArgs};
use crate::{output, traces};

#[derive(clap::Args)]
#[command(after_help = "Under a launcher, the ranks share the work: srun rankscope analyze DIR")]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// Include start-up and shutdown, as BSC's tools do
    #[arg(long)]
    whole: bool,
    /// Print every row, not just the top ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    team: TeamArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl Args {
    fn scope(&self, trace: &Trace) -> Result<Scope> {
        let window = if self.whole { Scope::whole(trace.meta()) } else { Scope::run(trace.meta()) };
        self.selection.scope(&self.dir, trace, window)
    }

    fn alone(&self) -> Result<Diagnosis> {
        let trace = traces::open(&self.dir)?;
        Ok(diagnosis(&trace, &self.scope(&trace)?)?)
    }

    /// `None` on the ranks that only help.
    fn together(&self, team: &mut Team) -> Result<Option<Diagnosis>> {
        if !matches!(Source::find(&self.dir), Ok(None)) {
            return team.leads().then(|| self.alone()).transpose();
        }
        let opened = traces::merge_together(&self.dir, Options::default(), team)?;
        let staging = self.dir.join(folder::STAGING_DIR);
        let shared = Steps { folder: Some(&staging), team: Some(team), meter: None };
        let Some(opened) = opened else {
            if team.announce(None::<()>)?.is_some() {
                let trace = Trace::open(&self.dir)?;
                diagnosis_in(&trace, &self.scope(&trace)?, &shared)?;
            }
            return Ok(None);
        };
        let trace = opened.trace.with_calls(&self.dir)?;
        let scope = self.scope(&trace)?;
        let stored = stored_diagnosis(&trace, &scope);
        // The others need the tables in the trace's own folder, and room for their files there.
        let lock = (stored.is_none() && trace.dir() == self.dir).then(|| folder::lock(&self.dir));
        let Some(Ok(_lock)) = lock else {
            team.announce(None::<()>)?;
            return Ok(Some(stored.map_or_else(|| diagnosis(&trace, &scope), Ok)?));
        };
        let key = trace.fingerprint().map(|files| format!("analyze {files} {}", scope.key()));
        shared.prepare(key.as_deref())?;
        let result = team.announce(Some(())).and_then(|_| diagnosis_in(&trace, &scope, &shared));
        // What was done stays for the next try, if a rank was lost.
        if !matches!(result, Err(TraceError::Stalled { .. } | TraceError::Left(_))) {
            let _ = shared.forget().map(|()| fs::remove_dir_all(&staging));
        }
        Ok(result?)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let diagnosis = match args.team.join(&args.dir)? {
        Company::Together(team) => team::run(team, |team| args.together(team))?,
        _ => Some(args.alone()?),
    };
    let Some(diagnosis) = diagnosis else { return Ok(()) };
    output::print_result(args.json, &diagnosis, || {
        rankscope_views::diagnosis::text(&diagnosis, args.all)
    })
}
