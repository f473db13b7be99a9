//! The flags that select a part of a trace.

use std::path::Path;

use anyhow::{Result, anyhow};
use rankscope_formats::Cut;
use rankscope_query::Window;
use rankscope_query::selection::{Moment, RankSet, Scope, Selection, SelectionError};
use rankscope_text::parse_duration_or_seconds;
use rankscope_trace::{Rank, TraceFolder};

pub fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    match parse_duration_or_seconds(text) {
        Some(ns) if ns < i64::MAX => Ok(ns as f64 / 1e9),
        _ => Err("not a time; write it as 2ms, 60s or 5min"),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SpanArgs {
    /// From this time on the trace's clock, such as 1.5s or 200ms; or 10% of the run
    #[arg(long, value_name = "TIME")]
    start: Option<Moment>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    end: Option<Moment>,
    /// Only these ranks, such as 0-3,8
    #[arg(long, value_name = "LIST")]
    ranks: Option<RankSet>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    #[command(flatten)]
    span: SpanArgs,
    /// Only the time inside the region of this name
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
}

impl SpanArgs {
    pub fn cut(&self, dir: &Path, trace: &TraceFolder) -> Result<Cut> {
        let scope = self.scope(dir, trace, Scope::whole(trace.meta()), None)?;
        Ok(Cut {
            start_ns: self.start.map_or(i64::MIN, |_| scope.window.start_ns),
            end_ns: self.end.map_or(i64::MAX, |_| scope.window.end_ns),
            ranks: (0..trace.meta().ranks.len() as u32).map(|rank| scope.has(Rank(rank))).collect(),
            ..Cut::whole(trace)
        })
    }

    pub fn has_times(&self) -> bool {
        self.start.is_some() || self.end.is_some()
    }

    pub fn check_ranks(&self, dir: &Path, trace: &TraceFolder) -> Result<()> {
        Self { start: None, end: None, ranks: self.ranks.clone() }
            .scope(dir, trace, Window::default(), None)
            .map(drop)
    }

    pub fn scope(
        &self,
        dir: &Path,
        trace: &TraceFolder,
        default: Window,
        region: Option<String>,
    ) -> Result<Scope> {
        let selection =
            Selection { start: self.start, end: self.end, ranks: self.ranks.clone(), region };
        Scope::new(trace, &selection, default).map_err(|error| match error {
            SelectionError::Trace(error) => error.into(),
            error => anyhow!("{}: {error}", dir.display()),
        })
    }
}

impl SelectionArgs {
    pub fn has_times(&self) -> bool {
        self.span.has_times() || self.region.is_some()
    }

    /// An end that is not given is that of `default`.
    pub fn scope(&self, dir: &Path, trace: &TraceFolder, default: Window) -> Result<Scope> {
        self.span.scope(dir, trace, default, self.region.clone())
    }
}
