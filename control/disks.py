"""List the local disks and measure their read speed."""

import mmap
import os
import stat
import sys
import tempfile
import time
from pathlib import Path

import platformdirs
import psutil

LOCAL_FILE_SYSTEMS = {"apfs", "bcachefs", "btrfs", "ext3", "ext4", "f2fs", "hfs", "ntfs", "ntfs3", "refs", "xfs", "zfs"}
"""Any other type is a network share, a memory card's format or unknown."""
BLOCK_SIZE = 1 << 21
PROBE_BLOCK_COUNT = 16
PROBE_SECONDS = 0.25


def list_local_directories(*, include_ram_disks: bool = False) -> list[Path]:
    """One writable directory on each fixed local disk."""
    file_systems = LOCAL_FILE_SYSTEMS | {"tmpfs"} if include_ram_disks else LOCAL_FILE_SYSTEMS
    mount_points = [
        Path(disk.mountpoint)
        for disk in psutil.disk_partitions(all=True)
        if disk.fstype.lower() in file_systems
        and not is_removable(disk.device, disk.mountpoint, disk.opts)
        and os.access(disk.mountpoint, os.R_OK)
    ]
    device_ids = {mount_point.stat().st_dev for mount_point in mount_points}
    directories: dict[int, Path] = {}
    for directory in (platformdirs.user_cache_path(), Path(tempfile.gettempdir()), Path("/var/tmp"), *mount_points):
        if os.access(directory, os.W_OK) and directory.is_dir() and directory.stat().st_dev in device_ids:
            directories.setdefault(directory.stat().st_dev, directory)
    return list(directories.values())


def is_removable(device: str, mount_point: str, mount_options: str) -> bool:
    if sys.platform == "win32":
        return "fixed" not in mount_options.split(",")
    if mount_point.startswith(("/media/", "/run/media/", "/Volumes/", "/sys/")):
        return True
    block_device = Path("/sys/class/block", Path(device).resolve().name).resolve()
    flags = (path / "removable" for path in (block_device, block_device.parent))
    return "/usb" in str(block_device) or any(flag.is_file() and flag.read_text().strip() == "1" for flag in flags)


def is_private_directory(directory: Path) -> bool:
    """Whether `directory` exists and is accessible only to the current user."""
    try:
        status = directory.lstat()
    except OSError:
        return False
    is_private = sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
    return is_private and stat.S_ISDIR(status.st_mode)


def probe_disk_speed(directory: Path) -> float:
    """The read speed of the disk that holds `directory`, in bytes per second."""
    with tempfile.TemporaryDirectory(prefix="albumen-probe-", dir=directory) as temporary_directory:
        path = Path(temporary_directory, "probe")
        with path.open("wb", buffering=0) as file:
            for _ in range(PROBE_BLOCK_COUNT):
                file.write(os.urandom(BLOCK_SIZE))
            os.fsync(file.fileno())
        return measure_read_speed(path)


def measure_read_speed(path: Path) -> float:
    """Bytes per second when reading the start of `path` without the page cache, for at most `PROBE_SECONDS`."""
    # Unbuffered reads need a page-aligned buffer, which mmap provides.
    with open(_open_uncached(path), "rb", buffering=0) as file, mmap.mmap(-1, BLOCK_SIZE) as buffer:
        start_time, total_bytes = time.perf_counter(), 0
        while total_bytes < PROBE_BLOCK_COUNT * BLOCK_SIZE and time.perf_counter() - start_time < PROBE_SECONDS:
            total_bytes += (byte_count := file.readinto(buffer) or 0)
            if byte_count < BLOCK_SIZE:
                break
        return max(total_bytes, 1) / (time.perf_counter() - start_time)


def _open_uncached(path: Path) -> int:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        share_read, no_buffering = 1, 0x20000000
        handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, share_read, 0, 3, no_buffering, 0)
        return msvcrt.open_osfhandle(handle, os.O_RDONLY)
    descriptor = os.open(path, os.O_RDONLY)
    if sys.platform == "darwin":
        import fcntl

        fcntl.fcntl(descriptor, fcntl.F_NOCACHE, 1)
    else:
        os.posix_fadvise(descriptor, 0, PROBE_BLOCK_COUNT * BLOCK_SIZE, os.POSIX_FADV_DONTNEED)
    return descriptor
