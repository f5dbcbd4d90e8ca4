"""Model errors. Each message includes a remedy."""

import importlib.metadata
import importlib.util
import sys


class ModelError(Exception):
    """A model cannot be installed, loaded or run."""


class DownloadCancelled(ModelError):
    """The user cancelled a download, a conversion or a copy. A cancelled download can be resumed."""


class TokenRequired(ModelError):
    """The model is gated, and the access token is missing or was rejected."""


class UnrecognizedFile(ModelError):
    """A file matches no published digest. It can still be imported with `accept_as`."""


def describe_extra_installation(extra: str) -> str:
    """Return a clause with the command that installs the requirements of `extra`.

    The command lists the requirements, because the name `albumen` on PyPI would install unrelated code.
    """
    if getattr(sys, "frozen", False):
        return f"the stand-alone application lacks the [{extra}] extra, which comes only with the Python package"
    lines = (line.partition(";") for line in importlib.metadata.requires("albumen") or ())
    requirements = " ".join(f'"{name.strip()}"' for name, _, marker in lines if f'extra == "{extra}"' in marker)
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    # Environments created by uv have no pip.
    installer = f"{python} -m pip install" if importlib.util.find_spec("pip") else f"uv pip install --python {python}"
    return f"install the [{extra}] extra with `{installer} {requirements}`"


def has_torch_extra() -> bool:
    return not getattr(sys, "frozen", False) and all(map(importlib.util.find_spec, ("torch", "onnx_ir")))
