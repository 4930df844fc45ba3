//! How much memory this process may take: the least that the machine and each limit on it leave.

use std::path::{Path, PathBuf};

use sysinfo::{MemoryRefreshKind, System};

use super::files::{read_number, read_trimmed};
use crate::base::os;
use crate::base::units::Bytes;

pub fn usable_memory() -> Option<Bytes> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let available = (system.total_memory() > 0).then(|| system.available_memory());
    [available, os::memory_limit(), memory_left_under(Path::new("/"))].into_iter().flatten().min().map(Bytes)
}

/// What the cgroups leave. `sysinfo` reads only the top one, and would miss Slurm's limit.
pub fn memory_left_under(root: &Path) -> Option<u64> {
    cgroup_folders(root).iter().filter_map(|folder| left_in_cgroup(folder)).min()
}

/// This process's memory cgroup and all above it, in either version. In a container the upper
/// part of the path is hidden, and the mount point itself holds the limit.
fn cgroup_folders(root: &Path) -> Vec<PathBuf> {
    let memberships = read_trimmed(root.join("proc/self/cgroup")).unwrap_or_default();
    let mut folders = Vec::new();
    for line in memberships.lines() {
        let (mount, path) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", path] => ("sys/fs/cgroup", path),
            [_, controllers, path] if controllers.split(',').any(|name| name == "memory") => {
                ("sys/fs/cgroup/memory", path)
            }
            _ => continue,
        };
        let levels = Path::new(path.trim_start_matches('/')).ancestors();
        folders.extend(levels.map(|level| root.join(mount).join(level)));
    }
    folders
}

fn left_in_cgroup(folder: &Path) -> Option<u64> {
    let least = |files: &[&str]| files.iter().filter_map(|file| read_number::<u64>(folder.join(file))).min();
    let limit = least(&["memory.max", "memory.high", "memory.limit_in_bytes"])?;
    // Cached files count as used too, but the kernel gives those back.
    let statistics = read_trimmed(folder.join("memory.stat")).unwrap_or_default();
    let held = |keys: [&str; 2]| {
        let pairs = statistics.lines().filter_map(|line| line.split_once(' '));
        let sizes =
            pairs.filter(|(key, _)| keys.contains(key)).filter_map(|(_, bytes)| bytes.parse::<u64>().ok());
        sizes.max().unwrap_or(0)
    };
    Some(limit.saturating_sub(held(["anon", "total_rss"])).saturating_sub(held(["shmem", "total_shmem"])))
}

#[cfg(test)]
mod tests {
    use super::memory_left_under;
    use crate::device::host::files::write_all;

    fn left_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        write_all(root.path(), files);
        memory_left_under(root.path())
    }

    #[test]
    fn a_cgroup_without_a_limit_sets_none() {
        let unlimited = [("proc/self/cgroup", "0::/job"), ("sys/fs/cgroup/job/memory.max", "max")];
        assert_eq!(left_with(&unlimited), None);
    }

    #[test]
    fn a_limit_on_a_parent_cgroup_counts_less_what_is_held() {
        let slurm = [
            ("proc/self/cgroup", "0::/job/step"),
            ("sys/fs/cgroup/job/step/memory.max", "max"),
            ("sys/fs/cgroup/job/memory.max", "5000"),
            ("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\nshmem 500"),
        ];
        assert_eq!(left_with(&slurm), Some(3500));
    }

    #[test]
    fn a_version_1_container_has_its_limit_at_the_mount_point() {
        let docker = [
            ("proc/self/cgroup", "5:cpu:/docker/f00\n4:memory:/docker/f00"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000"),
        ];
        assert_eq!(left_with(&docker), Some(7000));
    }
}
