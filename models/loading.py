"""Install and load the model that a reference identifies."""

import functools
from threading import Event
from typing import Any

from ..control import limits
from .catalog.resolution import ModelReference, resolve_bundled_model
from .errors import ModelError, TokenRequired
from .network import Backend, Device, Network, Progress, ProgressCallback
from .runtimes import devices
from .weights import download, store


def ensure_model_installed(
    reference: ModelReference, *, offline: bool, report: ProgressCallback, cancel: Event
) -> None:
    """Download and convert the model as needed. The coordinator calls this before a worker loads it."""
    descriptor = reference.descriptor
    if not (descriptor.weights or reference.custom_path):
        return
    network_type = descriptor.import_network_type()
    if not reference.custom_path and not store.is_installed(descriptor):
        if offline:
            raise ModelError(
                f"{descriptor.title} is not installed, and downloads are off. Run `albumen models get "
                f"{descriptor.name}`. {download.describe_offline_installation(descriptor)}"
            )
        if descriptor.terms:
            raise TokenRequired(
                f"{descriptor.title} is not installed. {download.describe_gated_installation(descriptor)}"
            )
        network_type.check_requirements(reference)
        download.download_weights(descriptor, report, cancel)
    network_type.prepare_weights(reference, report, cancel)


def load_network(
    reference: ModelReference, device: Device, core_count: int, report: ProgressCallback
) -> Network[Any, Any]:
    title, backend = reference.descriptor.title, select_backend(reference, device, report)
    if backend != "cpu" and device == "auto":
        try:
            return create_network(reference, backend, core_count)
        except (MemoryError, ModelError) as error:
            report(Progress(f"{title} runs on the CPU, because it could not be loaded on the GPU: {error}"))
        backend = "cpu"
    try:
        return create_network(reference, backend, core_count)
    except MemoryError as error:
        owner = "computer" if backend == "cpu" else "GPU"
        raise ModelError(f"The {owner} has too little free memory to load {title}. Choose a lighter model.") from error


@functools.cache
def load_cpu_network(name: str) -> Any:
    """Load a bundled model outside a worker."""
    return create_network(resolve_bundled_model(name), "cpu", limits.get_core_count())


def select_backend(reference: ModelReference, device: Device, report: ProgressCallback) -> Backend:
    descriptor, network_type = reference.descriptor, reference.descriptor.import_network_type()
    backends: list[Backend] = list(network_type.backends)
    # A stage's small network is never the reason why a requested device is refused.
    if not descriptor.outputs and device != "cpu":
        device = "auto"
    if device == "auto":
        backends = [backend for backend in backends if backend not in network_type.explicit_backends]
    return devices.select_backend(device, backends, descriptor.title, report)


def create_network(
    reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
) -> Network[Any, Any]:
    return reference.descriptor.import_network_type()(reference, backend, core_count, full_precision=full_precision)
