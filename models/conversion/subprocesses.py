"""Run a conversion in a subprocess, which can be cancelled and releases its memory when it ends."""

import dataclasses
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from ..errors import ModelError
from ..network import Progress, ProgressCallback
from ..weights import store


def run_converter(
    module: str,
    source: Path,
    directory: Path,
    is_complete: Callable[[], object],
    report: ProgressCallback,
    cancel: threading.Event,
) -> None:
    """Have `module` of this package fill `directory` atomically, unless another process has done so meanwhile."""
    with store.lock_directory(directory.parent, cancel):
        if not is_complete():
            store.check_free_space(directory.parent, source.stat().st_size * 3 // 2, f"Converting {source.name}")
            with store.replace_directory(directory) as destination:
                _run_process(module, source, destination, report, cancel)


def serve_converter(convert: Callable[[Path, Path, ProgressCallback], object]) -> None:
    """The subprocess's main function. It prints a line of JSON for each step."""
    try:
        convert(
            Path(sys.argv[1]), Path(sys.argv[2]), lambda step: print(json.dumps(dataclasses.asdict(step)), flush=True)
        )
    except ModelError as error:
        print(json.dumps({"error": str(error)}), flush=True)
        sys.exit(1)


def _run_process(module: str, source: Path, directory: Path, report: ProgressCallback, cancel: threading.Event) -> None:
    report(Progress(f"Converting {source.name}, once"))
    # -P keeps the working directory off the import path.
    command = [sys.executable, "-P", "-m", f"{__package__}.{module}", source, directory]
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, creationflags=flags
        ) as process:
            threading.Thread(target=_kill_on_cancel, args=(process, cancel), daemon=True).start()
            try:
                for line in process.stdout or ():
                    if line.startswith(b"{") and line.endswith(b"\n"):
                        if "error" in (message := json.loads(line)):
                            raise ModelError(message["error"])
                        report(Progress(**message))
            except BaseException:
                process.kill()
                raise
        store.raise_if_cancelled(cancel)
        if process.returncode:
            log.seek(0)
            last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            cause = last_line or f"the converter exited with status {process.returncode}, possibly out of memory"
            raise ModelError(f"{source.name} could not be converted: {cause}.")


def _kill_on_cancel(process: subprocess.Popen[bytes], cancel: threading.Event) -> None:
    while process.poll() is None:
        if cancel.wait(0.1):
            process.kill()
            return
