//! The line on a terminal that says what is taking long. Quick work draws nothing.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// How long work goes on before it is shown.
const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// There is one terminal, so there is one of these.
static ACTIVITY: Mutex<Activity> = Mutex::new(Activity { reading: None, tasks: Vec::new(), spinner: None });

pub struct Activity {
    /// Made when there is something to read, so that cached answers draw nothing.
    reading: Option<ProgressBar>,
    /// With when each began. The last is shown.
    tasks: Vec<(&'static str, Instant)>,
    spinner: Option<ProgressBar>,
}

pub fn activity() -> MutexGuard<'static, Activity> {
    ACTIVITY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

impl Activity {
    pub fn expect(&mut self, bytes: u64) {
        self.hide_spinner();
        let new =
            || ProgressBar::new(0).with_style(style("reading {wide_bar} {bytes}/{total_bytes}, {eta} left"));
        self.reading.get_or_insert_with(new).inc_length(bytes);
    }

    pub fn advance(&self, bytes: u64) {
        if let Some(bar) = &self.reading {
            bar.inc(bytes);
        }
    }

    pub fn end_reading(&mut self) {
        if let Some(bar) = self.reading.take() {
            bar.finish_and_clear();
        }
    }

    pub fn begin(&mut self, task: &'static str) {
        static TICKER: Once = Once::new();
        self.tasks.push((task, Instant::now()));
        TICKER.call_once(|| {
            let keep_ticking = || {
                loop {
                    std::thread::sleep(TICK);
                    activity().tick();
                }
            };
            // Without the thread there is just nothing to see.
            let _ = std::thread::Builder::new().spawn(keep_ticking);
        });
    }

    pub fn end(&mut self, task: &'static str) {
        if let Some(position) = self.tasks.iter().rposition(|&(other, _)| other == task) {
            self.tasks.remove(position);
        }
        if self.tasks.is_empty() {
            self.hide_spinner();
        }
    }

    /// Clears the line for something else. It is drawn again afterwards.
    pub fn make_way(&mut self, print: impl FnOnce()) {
        self.hide_spinner();
        match &self.reading {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn tick(&mut self) {
        let (Some(&(_, began)), Some(&(task, _)), None) =
            (self.tasks.first(), self.tasks.last(), &self.reading)
        else {
            return;
        };
        if began.elapsed() >= PATIENCE {
            let new = || {
                ProgressBar::new_spinner()
                    .with_style(style("{spinner} {msg}, {elapsed}"))
                    .with_elapsed(began.elapsed())
            };
            let spinner = self.spinner.get_or_insert_with(new);
            spinner.set_message(task);
            spinner.tick();
        }
    }

    fn hide_spinner(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }
}

/// Standard output. Once it has written to a terminal, no task is shown there any more.
pub struct Foreground<W>(pub W);

impl<W: Write> Write for Foreground<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if io::stdout().is_terminal() {
            let mut activity = activity();
            activity.tasks.clear();
            activity.hide_spinner();
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
