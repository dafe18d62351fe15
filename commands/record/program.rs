//! Runs the user's program as if spanwise were not in between: it gets our signals, and we end as it did.

use std::ffi::{OsStr, c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, pid_t};
use spanwise::{Error, Result};

const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
const PAUSE: Duration = Duration::from_millis(20);

/// A bit for each signal that is not passed on yet. The terminal sends the typed ones to our whole group.
static SENT: AtomicU32 = AtomicU32::new(0);
static TYPED: AtomicU32 = AtomicU32::new(0);
/// The last signal that asked us to stop, or zero.
static STOP: AtomicI32 = AtomicI32::new(0);

extern "C" fn notice(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: with SA_SIGINFO the kernel passes a valid `info`.
    let is_typed = matches!(signal, SIGINT | SIGQUIT) && unsafe { (*info).si_code } == KEYBOARD;
    if is_typed { &TYPED } else { &SENT }.fetch_or(1 << signal, Relaxed);
    if !matches!(signal, SIGUSR1 | SIGUSR2) {
        STOP.store(signal, Relaxed);
    }
}

/// Linux's `SI_KERNEL`. Elsewhere the program may get a typed signal twice.
const KEYBOARD: c_int = 0x80;

/// From here on signals are only noted, so that nothing stops us before the recording is saved.
pub fn catch_signals() {
    for signal in PASSED_ON {
        // SAFETY: zeros are a valid `sigaction`, and the handler touches only atomics.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            // Under `nohup` the program must inherit that the signal is ignored.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = notice as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

/// The end that a signal has asked for, if one has.
pub fn interruption() -> Option<ExitStatus> {
    Some(STOP.load(Relaxed)).filter(|&signal| signal != 0).map(ExitStatus::from_raw)
}

pub fn exists(program: &OsStr) -> bool {
    let can_run = |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    if program.as_encoded_bytes().contains(&b'/') {
        return can_run(program.as_ref());
    }
    let folders = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    std::env::split_paths(&folders).any(|folder| can_run(&folder.join(program)))
}

pub fn run(program: &mut Command) -> Result<ExitStatus> {
    let child = spawn(program, SIGKILL)?;
    let pid = child.id() as pid_t;
    wait(child, || {
        for signal in signals(SENT.swap(0, Relaxed)) {
            send(pid, signal);
        }
    })
}

/// Runs a profiler that starts the program elsewhere, and which a signal would stop before it has written.
pub fn run_through(profiler: &mut Command, find_program: impl Fn() -> Option<pid_t>) -> Result<ExitStatus> {
    let child = spawn(profiler.process_group(0), SIGTERM)?;
    let profiler = child.id() as pid_t;
    let mut program = None;
    let mut patience = Duration::from_secs(10);
    wait(child, || {
        program = program.or_else(&find_program).filter(|&pid| pid > 1);
        patience = patience.saturating_sub(PAUSE);
        // A profiler that hangs before it starts the program can still be stopped.
        let Some(pid) = program.or(patience.is_zero().then_some(profiler)) else { return };
        for signal in signals(SENT.swap(0, Relaxed)) {
            send(pid, signal);
        }
        for signal in signals(TYPED.swap(0, Relaxed)) {
            // SAFETY: the call takes no pointer.
            let group = unsafe { libc::getpgid(pid) };
            if group > 1 {
                send(-group, signal);
            }
        }
    })
}

/// The child gets `if_orphaned` when we are killed outright.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn spawn(command: &mut Command, if_orphaned: c_int) -> Result<Child> {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is a bare system call, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, if_orphaned as libc::c_ulong);
            Ok(())
        });
    }
    command.spawn().map_err(|error| {
        Error::new(format!("cannot run it: {}", Error::from(error))).in_file(command.get_program())
    })
}

fn wait(mut child: Child, mut pass_signals_on: impl FnMut()) -> Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        pass_signals_on();
        std::thread::sleep(PAUSE);
    }
}

fn signals(bits: u32) -> impl Iterator<Item = c_int> {
    PASSED_ON.into_iter().filter(move |signal| bits & (1 << signal) != 0)
}

fn send(target: pid_t, signal: c_int) {
    // SAFETY: the call takes no pointer. It fails if the program has just ended, which is no matter.
    unsafe { libc::kill(target, signal) };
}

/// Dies of the same signal if the program died of one, which is how a shell knows to leave a loop on Ctrl-C.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    // SAFETY: the limit outlives its call, and the other two take no pointer.
    unsafe {
        // Our core would replace the program's.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
