"""Read weights into the GPU, with GPUDirect Storage if it is available, and record the method used."""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..home import get_home_directory

if TYPE_CHECKING:
    import torch

_KERNEL_MODULE = Path("/proc/driver/nvidia-fs")
_CHUNK_BYTES = 1 << 26


def get_unavailability_reason() -> str | None:
    return None if _KERNEL_MODULE.exists() else "GPUDirect Storage needs Linux with the nvidia-fs module loaded"


def record_load_method(method: str) -> None:
    with contextlib.suppress(OSError):
        (get_home_directory() / "gpu-loading.txt").write_text(
            f"{method}, on {time.strftime('%Y-%m-%d %H:%M')}", "utf-8"
        )


def get_last_load_method() -> str | None:
    try:
        return (get_home_directory() / "gpu-loading.txt").read_text("utf-8")
    except OSError:
        return None


def read_weights(path: Path, device: torch.device) -> torch.Tensor:
    """Return the whole file as float32 on `device`. Direct reads need a length that is a multiple of 4096."""
    import torch

    block = torch.empty(path.stat().st_size, dtype=torch.uint8, device=device)
    cuda = device.type == "cuda"
    reason = (get_unavailability_reason() or _read_directly(path, block)) if cuda else "GPUDirect Storage is for CUDA"
    if not reason:
        record_load_method("by GPUDirect Storage")
        return block.view(torch.float32)
    # Copy in chunks, so that host memory never holds all the weights.
    chunk = torch.empty(min(_CHUNK_BYTES, len(block)), dtype=torch.uint8, pin_memory=cuda)
    with path.open("rb") as file:
        for start in range(0, len(block), _CHUNK_BYTES):
            length = file.readinto(chunk.numpy().data)
            block[start : start + length].copy_(chunk[:length])
    if device.type != "cpu":
        record_load_method(f"by ordinary reads ({reason})")
    return block.view(torch.float32)


def _read_directly(path: Path, block: torch.Tensor) -> str | None:
    """Return the reason for failure, or `None` on success."""
    from torch.cuda.gds import GdsFile

    try:
        # In its compatibility mode cuFile makes ordinary reads and reports success, so that mode is disabled.
        settings = get_home_directory() / "cufile.json"
        settings.write_text(
            json.dumps({"logging": {"dir": str(get_home_directory())}, "properties": {"allow_compat_mode": False}})
        )
        os.environ["CUFILE_ENV_PATH_JSON"] = str(settings)
        os.environ.pop("CUFILE_FORCE_COMPAT_MODE", None)
        GdsFile(str(path), os.O_RDONLY).load_storage(block.untyped_storage())  # pyright: ignore[reportArgumentType]
    except (OSError, RuntimeError) as error:
        return f"cuFile refused: {str(error).strip().partition('\n')[0]}"
    return None
