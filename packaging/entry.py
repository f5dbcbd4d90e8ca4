"""The stand-alone application's entry point, for the command line, the window and the worker."""

import contextlib
import os
import sys
import threading
from pathlib import Path


def install_backbone() -> None:
    """Copy it from the bundle into the user's model store, so that the first job needs no network."""
    from albumen.models.catalog.registry import BUILTIN
    from albumen.models.errors import ModelError
    from albumen.models.weights import store

    if not store.is_installed(BUILTIN):
        size, sha256 = BUILTIN.weights.size, BUILTIN.weights.sha256
        # If the store is not writable, the job reports that.
        with contextlib.suppress(ModelError), Path(__file__).with_name("backbone.safetensors").open("rb") as file:
            store.install_weights(BUILTIN, file, size, sha256, lambda _: None, threading.Event())


if sys.argv[1:2] == ["--as-worker"]:
    from albumen.pipeline.executors.local.__main__ import main
else:
    # A file manager or browser that Albumen starts must load the system's libraries, not the bundle's.
    # The worker therefore has to initialize its own environment.
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
    if sys.platform == "linux":
        os.environ["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH_ORIG", "")
    install_backbone()

    from albumen.app.cli import main

main()
