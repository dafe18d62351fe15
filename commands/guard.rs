//! Ends the command with a message when a mapped file fails it, which no `Result` can report.
//!
//! A mapped snapshot that is overwritten may cause a fault, a panic or an endless loop. Outputs have no name until they
//! are whole, so ending at once leaves none behind.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use libc::{SIGABRT, SIGBUS, SIGILL, SIGSEGV, SIGTRAP};
use spanwise::Error;
use spanwise::ops::{allow_mapped_inputs, with_overwritten_input};

use super::INPUT_OR_OUTPUT_FAILED;

const FAULTS: [c_int; 5] = [SIGBUS, SIGSEGV, SIGILL, SIGTRAP, SIGABRT];
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// Taking the room beforehand does not ensure it on a file system that copies on writing.
const LOST_PAGE: &str = "a temporary file or an entry of the cache can no longer be read or written\n\
                         help: check that the disks of TMPDIR and SPANWISE_CACHE_DIR work and have room";

/// What handled each fault before. Rust reports an overflow of the stack in this way.
static EARLIER: OnceLock<[libc::sigaction; FAULTS.len()]> = OnceLock::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

pub fn install() {
    let look_now_and_then = || {
        loop {
            std::thread::sleep(PAUSE_BETWEEN_LOOKS);
            end_if_overwritten();
        }
    };
    if std::thread::Builder::new().name("guard".into()).spawn(look_now_and_then).is_err() {
        return;
    }
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        end_if_overwritten();
        report_panic(panic);
    }));
    EARLIER.get_or_init(|| FAULTS.map(catch));
    // SAFETY: faults, panics and endless loops now all lead to `end_if_overwritten`.
    unsafe { allow_mapped_inputs(spare_descriptors()) };
}

/// Returns the earlier action.
fn catch(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and the handler allocates nothing. The one lock that it takes is never
    // held while a mapping is read.
    unsafe {
        let [mut action, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

fn spare_descriptors() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the limit outlives the call.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    (limit.rlim_cur / 4).min(256) as usize
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    end_if_overwritten();
    // SAFETY: with SA_SIGINFO the kernel passes a valid `info`.
    let code = unsafe { (*info).si_code };
    if signal == SIGBUS && code == libc::BUS_ADRERR {
        end(&[LOST_PAGE]);
    }
    let earlier = EARLIER.get().and_then(|all| FAULTS.iter().zip(all).find(|(fault, _)| **fault == signal));
    // SAFETY: the action is one that the system gave us, and both calls are allowed in a handler.
    unsafe {
        match earlier {
            // A bad access comes again as the handler returns.
            Some((&(SIGSEGV | SIGBUS), action)) if code > 0 => {
                libc::sigaction(signal, action, std::ptr::null_mut());
            }
            _ => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}

/// Also for the command's own end, so that the message comes once, whoever notices first.
pub fn end_if_overwritten() {
    with_overwritten_input(|name| {
        end(&[name, ": ", Error::OVERWRITTEN, "\nhelp: ", Error::OVERWRITTEN_HELP])
    });
}

fn end(message: &[&str]) -> ! {
    // Several threads may fault at once.
    while IS_ENDING.swap(true, Ordering::Relaxed) {
        std::thread::sleep(PAUSE_BETWEEN_LOOKS);
    }
    // SAFETY: each text outlives its call, and all three calls are allowed in a handler.
    unsafe {
        let clear_progress = if libc::isatty(libc::STDERR_FILENO) == 1 { "\r\x1b[K" } else { "" };
        for text in [clear_progress, "error: "].iter().chain(message).chain(&["\n"]) {
            libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        }
        libc::_exit(INPUT_OR_OUTPUT_FAILED.into())
    }
}
