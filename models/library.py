"""List, install, import, export and remove models, for the command line and the window.

Every operation except listing can take minutes. `report` is called on the caller's thread. Every failure is a
`ModelError`, and setting `cancel` raises `DownloadCancelled`.
"""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

from . import bundle
from .catalog.descriptors import ModelDescriptor
from .catalog.registry import MODELS, find_descriptor, get_descriptor, list_hub_files
from .catalog.resolution import create_reference
from .conversion.cache import list_converted_files
from .errors import ModelError, UnrecognizedFile
from .network import Progress, ProgressCallback
from .weights import store
from .weights.download import download_weights


@dataclass(frozen=True)
class ModelStatus:
    """The fields are the output of `albumen models list --json`."""

    name: str
    title: str
    gives: tuple[str, ...]
    """`colour`, `matte` or both."""
    size: int
    """The download size in bytes."""
    on_disk: int
    licence: str
    terms: str
    """For a gated model: show these, and ask for a token or a file, before `install_model`."""
    state: Literal["ready", "unconverted", "partial", "absent"]
    note: str


def _ignore_progress(progress: Progress) -> None: ...


def list_model_statuses() -> list[ModelStatus]:
    return [get_model_status(name) for name in MODELS]


def get_model_status(name: str) -> ModelStatus:
    model, notes, state = get_descriptor(name), [], "ready"
    download_size = model.weights.size if model.weights else 0
    if not store.is_installed(model):
        state = "absent"
        if received := store.get_file_size(store.get_partial_path(model)):
            state, notes = "partial", [f"{received / download_size:.0%} downloaded"]
    elif model.weights:
        if store.find_custom_weights(model):
            notes.append(f"your own file, SHA-256 {store.get_digest(model)[:12]}")
        is_prepared, note = model.import_network_type().describe_preparation(create_reference(model))
        state, notes = "ready" if is_prepared else "unconverted", [*notes, note]
    gives = tuple(label for label, output in (("colour", "chroma"), ("matte", "matte")) if output in model.outputs)
    sizes = download_size, _measure_directory(store.get_model_directory(model))
    return ModelStatus(
        name, model.title, gives, *sizes, model.license, model.terms, state, "; ".join(filter(None, notes))
    )


def install_model(
    name: str, *, token: str | None = None, report: ProgressCallback = _ignore_progress, cancel: Event | None = None
) -> ModelStatus:
    """Download a model, and convert it if that is needed and possible. Can raise `TokenRequired`."""
    descriptor, cancel = get_descriptor(name), cancel or Event()
    if not store.is_installed(descriptor):
        download_weights(descriptor, report, cancel, token)
    return _prepare_model(descriptor, report, cancel)


def import_models(
    path: Path,
    *,
    accept_as: str | None = None,
    report: ProgressCallback = _ignore_progress,
    cancel: Event | None = None,
) -> list[ModelStatus]:
    """Install a weights file, a bundle, or all of those under a directory. Files are identified by their digest.

    An unpublished file raises `UnrecognizedFile`, unless `accept_as` names the model whose weights it replaces.
    """
    path, cancel = Path(path), cancel or Event()
    try:
        if path.is_dir():
            if accept_as:
                raise ModelError(f"{path} is a folder. Name the one file to import as {accept_as}.")
            descriptors = list(_import_directory(path, report, cancel))
        elif bundle.is_bundle(path):
            descriptors = bundle.install_bundle(path, report, cancel)
        else:
            descriptors = [_import_file(path, get_descriptor(accept_as) if accept_as else None, report, cancel)]
    except OSError as error:
        raise ModelError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    if path.is_dir() and not descriptors:
        raise UnrecognizedFile(
            f"There is no published model or bundle in {path}. To use a file of your own, run "
            "`albumen models import FILE --as NAME`."
        )
    return [_prepare_model(descriptor, report, cancel) for descriptor in dict.fromkeys(descriptors)]


def export_bundle(
    destination: Path,
    names: Sequence[str] = (),
    *,
    report: ProgressCallback = _ignore_progress,
    cancel: Event | None = None,
) -> list[ModelStatus]:
    """Pack the models in `names`, or all the downloaded models, into one file for `import_models`."""
    cancel = cancel or Event()
    descriptors = [get_descriptor(name) for name in dict.fromkeys(names)] or _list_downloaded_models()
    if missing := [descriptor.name for descriptor in descriptors if not store.is_installed(descriptor)]:
        raise ModelError(f"Not installed: {', '.join(missing)}. Run `albumen models get {' '.join(missing)}` first.")
    if not descriptors:
        raise ModelError("No model has been downloaded. Run `albumen models get NAME` first.")
    statuses = [_prepare_model(descriptor, report, cancel) for descriptor in descriptors]
    bundle.write_bundle(descriptors, Path(destination), report, cancel)
    return statuses


def remove_model(name: str) -> int:
    """Delete the directory of a model, or of `store.CUSTOM_FILES`, and return the bytes freed."""
    directory = store.get_store_directory() / (name if name == store.CUSTOM_FILES else get_descriptor(name).name)
    with store.lock_directory(directory, Event()):
        freed_bytes = _measure_directory(directory)
        shutil.rmtree(directory)
    return freed_bytes


def list_runtime_files() -> list[Path]:
    """Return the files of the store that a run on the CPU loads, for staging."""
    lists = (
        model.import_network_type().list_runtime_files(create_reference(model)) for model in _list_downloaded_models()
    )
    return [path for paths in lists for path in paths] + list_converted_files()


def _list_downloaded_models() -> list[ModelDescriptor]:
    return [descriptor for descriptor, _ in list_hub_files() if store.is_installed(descriptor)]


def _measure_directory(directory: Path) -> int:
    return sum(map(store.get_file_size, directory.rglob("*")))


def _prepare_model(descriptor: ModelDescriptor, report: ProgressCallback, cancel: Event) -> ModelStatus:
    if descriptor.weights and (network_type := descriptor.import_network_type()).can_prepare_weights():
        network_type.prepare_weights(create_reference(descriptor), report, cancel)
    return get_model_status(descriptor.name)


def _hash_with_progress(path: Path, report: ProgressCallback, cancel: Event) -> str:
    with path.open("rb") as file:
        return store.copy_stream(file, None, Progress(f"Checking {path.name}", 0, path.stat().st_size), report, cancel)


def _install_file(
    model: ModelDescriptor, path: Path, digest: str, report: ProgressCallback, cancel: Event
) -> ModelDescriptor:
    installed_path = store.get_weights_path(model)
    if not (installed_path.exists() and path.samefile(installed_path)):
        with path.open("rb") as file:
            store.install_weights(model, file, path.stat().st_size, digest, report, cancel)
    return model


def _import_directory(directory: Path, report: ProgressCallback, cancel: Event) -> Iterator[ModelDescriptor]:
    sizes, imported_digests = {weights.size for _, weights in list_hub_files()}, set()
    # The hub's cache holds each file twice, once as a symbolic link.
    for path in sorted({path.resolve() for path in directory.rglob("*") if path.is_file()}):
        store.raise_if_cancelled(cancel)
        if path.stat().st_size in sizes:
            digest = _hash_with_progress(path, report, cancel)
            if (descriptor := find_descriptor(digest)) and digest not in imported_digests:
                imported_digests.add(digest)
                yield _install_file(descriptor, path, digest, report, cancel)
        elif path.suffix not in (".partial", ".tmp") and bundle.is_bundle(path):
            yield from bundle.install_bundle(path, report, cancel)


def _import_file(
    path: Path, target: ModelDescriptor | None, report: ProgressCallback, cancel: Event
) -> ModelDescriptor:
    digest = _hash_with_progress(path, report, cancel)
    if published := find_descriptor(digest):
        if target not in (None, published):
            raise ModelError(f"{path} is {published.title}, so it cannot be {target.name}. Import it without --as.")
        return _install_file(published, path, digest, report, cancel)
    if not target:
        size = path.stat().st_size
        similar = [f"{model.name} has {weights.sha256}" for model, weights in list_hub_files() if weights.size == size]
        raise UnrecognizedFile(
            f"{path} is none of the published files: {'; '.join([f'its SHA-256 is {digest}', *similar])}. If you "
            "trust it, say which model it is with `albumen models import FILE --as NAME`. Names: "
            f"{', '.join(model.name for model, _ in list_hub_files())}."
        )
    target.import_network_type().validate_weights(create_reference(target, digest, path), report, cancel)
    return _install_file(target, path, digest, report, cancel)
