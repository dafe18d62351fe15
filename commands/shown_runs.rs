//! Which runs `serve-static` shows, and opening them.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use spanwise::ops::{
    Focus, Listed, Run, Sampler, Side, ThreadTrace, offers_thread_traces, thread_traces_among,
};
use spanwise::viewer::{Site, SiteBuilder, SiteRequest, Subject};
use spanwise::{Error, Result};

use crate::commands::session::Session;

/// Each is read and drawn before the page opens.
const MOST_DISPATCHES: usize = 32;

#[derive(Args)]
pub struct ShownRuns {
    /// Profiles, folders or snapshots that together are one run; - is standard input
    #[arg(value_name = "RUN", required_unless_present_any = ["base", "history"], value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,

    /// Compare with the old program: one run, its repeats, or a folder of them
    #[arg(long, value_name = "RUN", num_args = 1.., value_hint = ValueHint::AnyPath)]
    base: Vec<PathBuf>,

    /// Repeats of the new program, in place of RUN; the first is shown
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "base", conflicts_with = "inputs", value_hint = ValueHint::AnyPath)]
    head: Vec<PathBuf>,

    /// Also show the history of these points, the oldest first; without RUN, the last is the run
    #[arg(long, value_name = "POINT", num_args = 2.., value_hint = ValueHint::AnyPath)]
    history: Vec<PathBuf>,
}

impl ShownRuns {
    /// With the files that were read.
    pub fn site(mut self, request: SiteRequest, session: &Session) -> Result<(Site, Vec<PathBuf>)> {
        self.settle()?;
        let mut opener = Opener { session, focus: request.focus, opened: Vec::new() };
        let (sides, points) = session.with_sampler(|sampler| self.list(sampler))?;
        let shown = match (&sides, points.last()) {
            (Some([_, head]), _) => head.runs[0].1.clone(),
            (None, Some(last)) if self.inputs.is_empty() => last.runs[0].1.clone(),
            _ => self.inputs.clone(),
        };
        let is_alone = sides.is_none() && points.is_empty();
        let mut site = match is_alone && session.dispatch().is_none() {
            true => opener.begin_with_dispatches(request, &shown)?,
            false => opener
                .open(&shown, sides.is_none() && !self.inputs.is_empty(), |subject| request.begin(subject))?,
        };
        let mut files = [&self.base[..], &self.head, &self.history].concat();
        if let Some(sides) = sides {
            let paths = sides[0].runs[0].1.clone();
            let base = opener.open(&paths, false, |subject| Ok((subject.run.clone(), subject.notes)))?;
            let subject = Subject { run: &base.0, paths: &paths, notes: base.1 };
            session.show(&opener.with_sampler(|sampler| site.add_comparison(subject, sampler, sides))?);
        }
        if !points.is_empty() {
            session.show(&opener.with_sampler(|sampler| site.add_history(sampler, points))?);
        }
        files.extend(opener.opened.into_iter().flat_map(|(_, run)| run.inputs));
        Ok((site.finish()?, files))
    }

    fn settle(&mut self) -> Result<()> {
        // `--base OLD NEW` has always meant that, and now the flag takes both.
        if self.inputs.is_empty() && self.head.is_empty() && self.base.len() > 1 && self.history.is_empty() {
            self.inputs = self.base.split_off(1);
            if self.inputs.len() > 1 {
                crate::commands::terminal::warning(
                    "only the first path after --base is the base, and the rest are one run; for repeats, put RUN before --base",
                );
            }
        }
        let all = [&self.inputs, &self.base, &self.head, &self.history];
        if all.into_iter().flatten().filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(Error::usage("only one run can come from standard input"));
        }
        if self.inputs.is_empty() && self.head.is_empty() && self.history.is_empty() {
            return Err(Error::usage("there is no run to compare with --base")
                .help("try `spanwise serve-static AFTER --base BEFORE`"));
        }
        if self.inputs.len() > 1 && self.base.len() > 1 && !self.base.iter().all(|path| path.is_dir()) {
            return Err(Error::usage("several files are one run as RUN, but repeats after --base").help(
                "give repeats of the new program with --head, and put the ranks of each run in a folder",
            ));
        }
        Ok(())
    }

    /// The base and the head if there is a comparison, and the points of the history.
    fn list(&self, sampler: &Sampler) -> Result<(Option<[Listed; 2]>, Vec<Listed>)> {
        let list =
            |paths: &[PathBuf], expects_repeats| sampler.list(&Side { paths: paths.into(), expects_repeats });
        // A folder that does not tell what it holds is one run, as it is without a comparison.
        let side = |paths: &[PathBuf]| list(paths, true).or_else(|_| list(paths, false));
        let points = self.history.chunks(1).map(|point| list(point, true)).collect::<Result<_>>()?;
        if self.base.is_empty() {
            return Ok((None, points));
        }
        let head = match self.inputs.len() {
            0 if self.head.is_empty() => side(&self.history[self.history.len() - 1..])?,
            0 => side(&self.head)?,
            1 => side(&self.inputs)?,
            _ => Listed::one_run(&self.inputs),
        };
        Ok((Some([side(&self.base)?, head]), points))
    }
}

/// Keeps the runs that are drawn, since standard input can be read only once.
struct Opener<'a> {
    session: &'a Session,
    focus: &'a Focus,
    opened: Vec<(Vec<PathBuf>, Run)>,
}

impl Opener<'_> {
    /// A comparison shows the notes of all its runs itself.
    fn open<T>(
        &mut self,
        paths: &[PathBuf],
        shows_notes: bool,
        add: impl FnOnce(Subject) -> Result<T>,
    ) -> Result<T> {
        self.add(self.session.open(paths)?, paths, shows_notes, add)
    }

    fn add<T>(
        &mut self,
        run: Run,
        paths: &[PathBuf],
        shows_notes: bool,
        add: impl FnOnce(Subject) -> Result<T>,
    ) -> Result<T> {
        let notes = self.session.notes(&run, self.focus)?;
        if shows_notes {
            self.session.show(&notes);
        }
        self.opened.push((paths.into(), run.clone()));
        add(Subject { run: &run, paths, notes })
    }

    fn with_sampler<T>(&self, ask: impl FnOnce(&Sampler) -> Result<T>) -> Result<T> {
        let open = |paths: &[PathBuf]| match self.opened.iter().find(|(known, _)| known == paths) {
            Some((_, run)) => Ok(run.clone()),
            None => self.session.open(paths),
        };
        self.session.with_sampler(|sampler| ask(&Sampler { open: &open, ..*sampler }))
    }

    /// Where the other commands ask for `--dispatch`, the page offers them all.
    fn begin_with_dispatches<'a>(
        &mut self,
        request: SiteRequest<'a>,
        paths: &[PathBuf],
    ) -> Result<SiteBuilder<'a>> {
        let opened = self.session.open(paths);
        let may_choose = opened.as_ref().map_or_else(Error::is_usage, offers_thread_traces);
        let all = if may_choose { thread_traces_among(paths) } else { Vec::new() };
        if all.len() > MOST_DISPATCHES {
            crate::commands::terminal::warning(&format!(
                "the page offers the first {MOST_DISPATCHES} of {} thread traces; --dispatch N opens any other",
                all.len()
            ));
        }
        let mut traces = all.iter().take(MOST_DISPATCHES);
        let mut site = match opened {
            Ok(run) => self.add(run, paths, true, |subject| request.begin(subject))?,
            Err(error) => self.add_dispatch(traces.next().ok_or(error)?, |subject| request.begin(subject))?,
        };
        for trace in traces {
            // One broken trace must not keep the others from being seen.
            if let Err(error) = self.add_dispatch(trace, |subject| site.add_dispatch(subject)) {
                if self.session.is_strict() {
                    return Err(error);
                }
                crate::commands::terminal::warning(&format!("{} is left out: {error}", trace.name));
            }
        }
        Ok(site)
    }

    fn add_dispatch<T>(&mut self, trace: &ThreadTrace, add: impl FnOnce(Subject) -> Result<T>) -> Result<T> {
        let run = self.session.open_dispatch(&trace.paths, trace.dispatch)?;
        self.add(run, &[trace.name.as_str().into()], true, add)
    }
}
