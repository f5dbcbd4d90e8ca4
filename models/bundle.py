"""A zip file that transfers installed models to an offline computer.

It holds each model's weights, their conversion (so that the destination needs no torch) and an index of digests.
Destination paths come from the catalog, never from member names.
"""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import Annotated

from pydantic import BaseModel, StringConstraints, ValidationError

from ..control.durability import open_atomically
from .catalog.descriptors import ModelDescriptor
from .catalog.registry import MODELS
from .conversion import cache
from .errors import ModelError
from .network import Progress, ProgressCallback
from .weights import store

INDEX_NAME = "albumen-models.json"

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class BundleEntry(BaseModel):
    weights: Digest
    conversion: cache.Conversion | None = None
    conversion_version: int = cache.VERSION
    converted: dict[str, Digest] = {}


class BundleIndex(BaseModel):
    models: dict[str, BundleEntry]


def is_bundle(path: Path) -> bool:
    """Check the name of the first member, which a truncated file still has."""
    with path.open("rb") as file:
        header = file.read(64)
    return header.startswith(b"PK") and header[30:].startswith(b"albumen-models")


def write_bundle(descriptors: Sequence[ModelDescriptor], path: Path, report: ProgressCallback, cancel: Event) -> None:
    if path.exists() and not (path.is_file() and is_bundle(path)):
        raise ModelError(f"{path} already exists, and is not a bundle of models. Choose another name.")
    try:
        with open_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
            entries = {
                model.name: _pack_model(model, archive, report, cancel) for model in descriptors if model.weights
            }
            archive.writestr(INDEX_NAME, BundleIndex(models=entries).model_dump_json(indent=1))
    except OSError as error:
        raise ModelError(f"The bundle could not be written to {path}: {error.strerror}.") from error


def install_bundle(path: Path, report: ProgressCallback, cancel: Event) -> list[ModelDescriptor]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = BundleIndex.model_validate_json(archive.read(INDEX_NAME)).models
            if unknown_names := sorted(set(entries) - set(MODELS)):
                raise ModelError(f"{path} holds models that need a newer Albumen: {', '.join(unknown_names)}.")
            for name, entry in entries.items():
                if MODELS[name].weights:
                    _unpack_model(MODELS[name], entry, archive, report, cancel)
    except (zipfile.BadZipFile, EOFError, KeyError, ValidationError) as error:
        raise ModelError(f"The bundle {path} is damaged or truncated. Copy it again.") from error
    return [MODELS[name] for name in entries]


def _get_member_name(descriptor: ModelDescriptor, name: str) -> str:
    return f"albumen-models/{descriptor.name}/{name}"


def _pack_model(
    model: ModelDescriptor, archive: zipfile.ZipFile, report: ProgressCallback, cancel: Event
) -> BundleEntry:
    def add_member(name: str, path: Path) -> str:
        progress = Progress(f"Packing {model.title}", 0, path.stat().st_size)
        with path.open("rb") as source, archive.open(_get_member_name(model, name), "w", force_zip64=True) as member:
            return store.copy_stream(source, member, progress, report, cancel)

    entry = BundleEntry(weights=add_member("weights", store.get_weights_path(model)))
    if entry.weights != store.get_digest(model):
        raise ModelError(f"{model.title} is damaged. Run `albumen models remove {model.name}`, then get it again.")
    directory = cache.get_conversion_directory(model.name, entry.weights)
    if conversion := cache.read_conversion(directory):
        entry.conversion = conversion
        entry.converted = {name: add_member(name, directory / name) for name in conversion.list_files()}
    return entry


def _unpack_model(
    model: ModelDescriptor, entry: BundleEntry, archive: zipfile.ZipFile, report: ProgressCallback, cancel: Event
) -> None:
    member = archive.getinfo(_get_member_name(model, "weights"))
    with archive.open(member) as source:
        store.install_weights(model, source, member.file_size, entry.weights, report, cancel)
    if not entry.conversion or entry.conversion_version != cache.VERSION:
        return
    directory = cache.get_conversion_directory(model.name, entry.weights)
    with store.lock_directory(directory.parent, cancel), store.replace_directory(directory) as destination:
        for name in entry.conversion.list_files():
            member = archive.getinfo(_get_member_name(model, name))
            progress = Progress(f"Installing {model.title}, converted", 0, member.file_size)
            with archive.open(member) as source:
                store.write_verified_file(source, destination / name, entry.converted[name], progress, report, cancel)
        entry.conversion.save_record(destination)
