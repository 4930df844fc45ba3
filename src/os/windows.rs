//! What Windows has in place of the Unix calls.

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::fs::FileExt as _;
use std::os::windows::io::AsHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::Networking::WinSock::{WSAEMFILE, WSAENOBUFS};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, GetCurrentThread, GetThreadTimes};

use super::not_linux::needs_linux;

pub use std::os::windows::fs::symlink_file as symlink;

/// Unlike Unix's, these move the file's cursor.
pub trait FileExt {
    fn read_exact_at(&self, into: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, from: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_exact_at(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        move_all(into.len(), ErrorKind::UnexpectedEof, |done| {
            self.seek_read(&mut into[done..], offset + done as u64)
        })
    }

    fn write_all_at(&self, from: &[u8], offset: u64) -> io::Result<()> {
        move_all(from.len(), ErrorKind::WriteZero, |done| {
            self.seek_write(&from[done..], offset + done as u64)
        })
    }
}

fn move_all(
    bytes: usize,
    if_stuck: ErrorKind,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < bytes {
        match step(done)? {
            0 => return Err(if_stuck.into()),
            moved => done += moved,
        }
    }
    Ok(())
}

pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_else(|_| "unknown".into())
}

pub fn name_and_release() -> String {
    "Windows".into()
}

pub fn thread_cpu_time() -> Duration {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: all pointers are to locals, and a thread's handle on itself is always valid.
    unsafe { GetThreadTimes(GetCurrentThread(), &mut created, &mut exited, &mut kernel, &mut user) };
    let ticks = |time: FILETIME| (u64::from(time.dwHighDateTime) << 32) | u64::from(time.dwLowDateTime);
    Duration::from_nanos(100 * (ticks(kernel) + ticks(user)))
}

pub fn memory_limit() -> Option<u64> {
    None
}

pub fn raise_open_file_limit(_: u64) -> Option<u64> {
    None
}

pub fn is_out_of_sockets(code: i32) -> bool {
    matches!(code, WSAEMFILE | WSAENOBUFS)
}

pub fn free_space(_: &Path) -> Option<u64> {
    None
}

pub fn in_own_process_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// What the leader has started lives on.
pub fn kill_process_group(leader: &mut Child) -> io::Result<()> {
    leader.kill()
}

pub fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn replace_this_process(_: &mut Command) -> io::Error {
    needs_linux("restarting a process in place")
}

/// What libraries print still goes to the same place, so its reader has to skip their lines.
pub fn take_standard_output() -> io::Result<File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

pub fn catch_hangup() -> io::Result<Option<Arc<AtomicBool>>> {
    Ok(None)
}

/// Windows has no such limit.
pub fn outlive_the_file_size_limit() -> io::Result<()> {
    Ok(())
}

/// # Safety
/// As on Unix.
pub unsafe fn inherited_socket(_: i32, _: Duration) -> io::Result<impl Read + Write> {
    Err::<File, _>(needs_linux("a socket from the launcher"))
}

/// Windows' plug-ins name the library that they need.
///
/// # Safety
/// As on Unix.
pub unsafe fn load_with_global_symbols(file: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: passed on from the caller.
    unsafe { libloading::Library::new(file.as_os_str()) }
}

/// # Safety
/// As on Unix.
pub unsafe fn library_holding(_: *const c_void) -> Option<PathBuf> {
    None
}
