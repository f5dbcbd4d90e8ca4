"""Inspect an output directory without using Albumen's own readers."""

import csv
import hashlib
from pathlib import Path

from PIL import Image


def read_manifest_rows(output_directory):
    with Path(output_directory, "manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_rows_by_source(output_directory):
    return {row["source"]: row for row in read_manifest_rows(output_directory)}


def read_failures(output_directory):
    return {row["source"]: row["message"] for row in read_manifest_rows(output_directory) if row["status"] == "failed"}


def list_files(directory):
    """Every file outside `.albumen`, keyed by relative path."""
    paths = (path for path in Path(directory).rglob("*") if path.is_file() and ".albumen" not in path.parts)
    return {path.relative_to(directory).as_posix(): path for path in sorted(paths)}


def snapshot_files(directory):
    """Each file's modification time, inode and digest."""
    paths = list_files(directory)
    return {name: (path.stat().st_mtime_ns, path.stat().st_ino, hash_file(path)) for name, path in paths.items()}


def hash_file(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def hash_result_pixels(output_directory):
    """The digest of each result's decoded pixels. Raises on a truncated file."""
    paths = {
        name: path for name, path in list_files(output_directory).items() if "_restored" in name or "_cutout" in name
    }
    return {name: hashlib.sha256(Image.open(path).tobytes()).hexdigest() for name, path in paths.items()}
