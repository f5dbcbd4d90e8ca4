"""Observe and modify an output directory between jobs."""

import os

from output_files import read_manifest_rows, snapshot_files

from albumen.pipeline import Collection, Corrections


def list_rewritten_files(output_directory, action):
    before = snapshot_files(output_directory)
    action()
    after = snapshot_files(output_directory)
    return {name for name in after if before.get(name) != after[name]} - {"manifest.csv"}


def read_columns(output_directory, *columns):
    return [tuple(row[column] for column in columns) for row in read_manifest_rows(output_directory)]


def save_corrections(output_directory, source, part="", **fields):
    Collection(output_directory).corrections.save(source, part, Corrections(**fields))


def overwrite_bytes(path, offset, data):
    """Change the content, and keep the size and the modification time."""
    status = path.stat()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
