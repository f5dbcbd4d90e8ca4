"""Direct calls to the CUDA driver API, which fail fast without a driver and respect CUDA_VISIBLE_DEVICES."""

import contextlib
import ctypes
import functools
import sys
import uuid
import weakref
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np

from ..errors import ModelError

_OUT_OF_MEMORY = 2


class Driver:
    """The first GPU, which is the one that ONNX Runtime and torch use. All three share its primary context."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library, self._device = library, c_int()
        name, version = ctypes.create_string_buffer(256), c_int()
        self._call_function("cuInit", 0)
        self._call_function("cuDeviceGet", byref(self._device), 0)
        self._call_function("cuDeviceGetName", name, len(name), self._device)
        self._call_function("cuDriverGetVersion", byref(version))
        self._call_function("cuDeviceGetUuid", identity := ctypes.create_string_buffer(16), self._device)
        self.uuid = f"GPU-{uuid.UUID(bytes=identity.raw)}"
        self.name = name.value.decode(errors="replace")
        self.version = version.value // 1000, version.value % 1000 // 10

    def allocate_pinned(self, size: int) -> np.ndarray:
        """Return `size` bytes of page-locked memory, which allows asynchronous copies."""
        pointer = c_void_p()
        self._activate_context()
        self._call_function("cuMemHostAlloc", byref(pointer), c_size_t(size), 0)
        memory = (ctypes.c_uint8 * size).from_address(pointer.value or 0)
        weakref.finalize(memory, self._free_pinned, pointer).atexit = False
        return np.frombuffer(memoryview(memory), np.uint8)

    @contextlib.contextmanager
    def exhaust_memory(self, remaining_bytes: int) -> Iterator[None]:
        """Allocate all but `remaining_bytes` of the GPU's free memory."""
        free, total, allocations = c_size_t(), c_size_t(), []
        self._activate_context()
        try:
            for size in (1 << 30, 1 << 25):
                with contextlib.suppress(MemoryError):
                    self._call_function("cuMemGetInfo_v2", byref(free), byref(total))
                    for _ in range((free.value - remaining_bytes) // size):
                        self._call_function("cuMemAlloc_v2", byref(pointer := c_uint64()), c_size_t(size))
                        allocations.append(pointer)
            yield
        finally:
            for pointer in allocations:
                self._library.cuMemFree_v2(pointer)

    @functools.cached_property
    def _context(self) -> c_void_p:
        self._call_function("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), self._device)
        return context

    def _activate_context(self) -> None:
        self._call_function("cuCtxSetCurrent", self._context)

    def _free_pinned(self, pointer: c_void_p) -> None:
        self._activate_context()
        self._library.cuMemFreeHost(pointer)

    def _call_function(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            description = ctypes.c_char_p()
            self._library.cuGetErrorString(status, byref(description))
            message = f"The NVIDIA driver reported: {(description.value or b'error %d' % status).decode()}"
            raise MemoryError(message) if status == _OUT_OF_MEMORY else ModelError(message)


@functools.cache
def get_driver() -> Driver:
    """Raises `ModelError`, with the reason, if no GPU is usable."""
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise ModelError("no NVIDIA driver is installed") from None
    return Driver(library)


def get_unavailability_reason() -> str | None:
    try:
        get_driver()
    except (ModelError, MemoryError) as error:
        return str(error)
    return None
