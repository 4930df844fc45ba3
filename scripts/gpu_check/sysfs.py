"""Copies the files of sysfs that roofmark reads about PCI devices and network cards, links and all.

`ROOFMARK_SYSFS` makes roofmark read the copy. A line is printed for each file that cannot be read.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

WANTED = {
    "bus/pci/devices/*": (
        *("vendor", "device", "class", "numa_node", "local_cpulist"),
        *("max_link_speed", "max_link_width", "current_link_speed", "current_link_width"),
        *("aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal", "iommu_group/type"),
    ),
    "class/infiniband/*": (
        *("board_id", "hca_type", "fw_ver"),
        *("device", "device/physfn", "device/vpd", "device/driver"),
    ),
    "class/infiniband/*/device/net/*": ("operstate",),
    "class/infiniband/*/ports/*": (
        *("state", "phys_state", "rate", "link_layer"),
        *("counters/link_downed", "counters/port_xmit_data", "hw_counters/tx_bytes"),
    ),
    "class/net/*": ("operstate", "speed", "device", "device/physfn"),
}
# All that is kept of a card's product data, which has its serial number.
SWITCH_MANAGER = b"SW_MNG"


def copy(root: Path, into: Path) -> None:
    root = root.resolve()
    for pattern, names in WANTED.items():
        for path in (folder / name for folder in sorted(root.glob(pattern)) for name in names):
            try:
                if path.exists():
                    keep(root, path.relative_to(root), into)
            except (OSError, ValueError) as error:
                print(f"{path}: {error}", flush=True)


def keep(root: Path, path: Path, into: Path) -> None:
    real = Path()
    for part in path.parts:
        link = into / real / part
        link.parent.mkdir(parents=True, exist_ok=True)
        real = (root / real / part).resolve().relative_to(root)
        if link != into / real and not link.is_symlink():
            link.symlink_to(os.path.relpath(into / real, link.parent))
    if (root / real).is_dir():
        (into / real).mkdir(parents=True, exist_ok=True)
        return
    content = (root / real).read_bytes()
    if real.name == "vpd":
        content = SWITCH_MANAGER if SWITCH_MANAGER in content else b""
    (into / real).write_bytes(content)


if __name__ == "__main__":
    copy(Path(os.environ.get("ROOFMARK_SYSFS") or "/sys"), Path(sys.argv[1]))
