//! Calls that Linux and macOS share.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use signal_hook::consts::{SIGHUP, SIGXFSZ};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// `None` once the process has gone.
pub fn process_state(pid: u32) -> Option<ProcessStatus> {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid));
    let only_state = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_state);
    system.process(pid).map(sysinfo::Process::status)
}

/// How long the calling thread has had a CPU.
pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// In bytes, the tighter of `ulimit -v` and `ulimit -d`.
pub fn memory_limit() -> Option<u64> {
    [Resource::As, Resource::Data].into_iter().filter_map(|limit| getrlimit(limit).current).min()
}

/// Raises the limit toward `wanted`, and gives it as it then stands. `None` is no limit.
pub fn raise_open_file_limit(wanted: u64) -> Option<u64> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = wanted.min(maximum.unwrap_or(u64::MAX));
    let is_raised =
        wanted > current? && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    if is_raised { Some(wanted) } else { current }
}

/// Whether the system's error `code` says that this machine has no room for another connection.
pub fn is_out_of_sockets(code: i32) -> bool {
    matches!(code, libc::EMFILE | libc::ENFILE | libc::ENOBUFS)
}

/// The bytes that a user may still write, where the file system says.
pub fn free_space(folder: &Path) -> Option<u64> {
    let space = rustix::fs::statvfs(folder).ok().filter(|space| space.f_blocks > 0)?;
    Some(space.f_bavail.saturating_mul(space.f_frsize))
}

/// Kills a child that was started in a process group of its own, and all that it started.
pub fn kill_process_group(leader: &mut Child) -> io::Result<()> {
    Ok(rustix::process::kill_process_group(Pid::from_child(leader), Signal::KILL)?)
}

/// Gives what was standard output. Whatever is printed from now on goes to standard error.
pub fn take_standard_output() -> io::Result<File> {
    let output = File::from(rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stdout(), 3)?);
    rustix::stdio::dup2_stdout(rustix::stdio::stderr())?;
    Ok(output)
}

/// From now on a lost terminal only sets this flag. There is none under `nohup`, or where that
/// cannot be ruled out.
pub fn catch_hangup() -> io::Result<Option<Arc<AtomicBool>>> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let flag = Arc::<AtomicBool>::default();
    signal_hook::flag::register(SIGHUP, flag.clone())?;
    Ok(ignored.is_some_and(|mask| mask >> (SIGHUP - 1) & 1 == 0).then_some(flag))
}

/// A file that outgrows `ulimit -f` then gives an error, as a full disk does.
pub fn outlive_the_file_size_limit() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// A second handle on a socket that the parent process left open.
///
/// # Safety
/// `descriptor` must be open, and not -1.
pub unsafe fn inherited_socket(descriptor: i32, read_timeout: Duration) -> io::Result<impl Read + Write> {
    // SAFETY: passed on from the caller.
    let socket = UnixStream::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
    socket.set_read_timeout(Some(read_timeout))?;
    Ok(socket)
}

/// Loads a library whose own plug-ins must be able to see its symbols.
///
/// # Safety
/// This runs the library's start-up code.
pub unsafe fn load_with_global_symbols(file: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: passed on from the caller.
    unsafe { Library::open(Some(file.as_os_str()), RTLD_NOW | RTLD_GLOBAL) }.map(Into::into)
}

/// The file of the library that holds `address`.
///
/// # Safety
/// That library must not be unloaded meanwhile.
pub unsafe fn library_holding(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `dladdr` fills the structure, and its file name lives as long as the library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        is_known.then(|| PathBuf::from(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_process_is_told_from_one_that_has_gone() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let pid = Pid::from_child(&child);
        rustix::process::kill_process(pid, Signal::STOP).unwrap();
        rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::UNTRACED).unwrap();
        let stopped = process_state(child.id());
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!([stopped, process_state(child.id())], [Some(ProcessStatus::Stop), None]);
    }
}
