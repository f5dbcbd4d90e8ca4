"""Compare an output file on disk with its record."""

import os
from pathlib import Path

from ..errors import PhotoError, StorageLost
from ..filesystem import classify_write_error, hash_file
from ..records import FileSignature, OutputFile

_DECODE_SIDE = 256


def refresh_file_state(output_directory: Path, file: OutputFile) -> bool:
    """Update `file.state` and `file.signature` from the disk, and return whether either changed.

    An unreadable file counts as edited, the one state in which it is neither overwritten nor moved.
    """
    previous, path = (file.state, file.signature), f"{output_directory}/{file.path}"
    try:
        signature = FileSignature.from_stat(os.lstat(path))
        if file.state == "missing" or not file.signature.matches(signature):
            if signature.size == file.size and hash_file(path) == file.sha256:
                file.state = "old" if file.state == "old" else ""
            else:
                has_decayed = signature[:2] == file.signature[:2] and not file.is_edited
                file.state = "damaged" if has_decayed or not _is_decodable(Path(path)) else "edited"
        file.signature = signature
    except FileNotFoundError, NotADirectoryError:
        file.state = "missing"
    except OSError as error:
        if isinstance(classified := classify_write_error(error, output_directory), StorageLost):
            raise classified from error
        file.state, file.signature = file.state if file.is_edited else "edited", FileSignature()
    return previous != (file.state, file.signature)


def _is_decodable(path: Path) -> bool:
    from ..readers.reading import decode_page
    from ..readers.source_file import SourceFile

    if not path.is_file():
        raise IsADirectoryError(path)
    try:
        with SourceFile(path, sidecar_names=()) as source:
            return "damaged-source" not in decode_page(source, max_side=_DECODE_SIDE).flags
    except PhotoError:
        return False
    except MemoryError:
        return True
