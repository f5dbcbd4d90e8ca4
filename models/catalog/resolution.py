"""Resolve a model's name or path to a reference, without network access."""

import functools
from dataclasses import dataclass
from pathlib import Path

from ... import assets
from ..errors import ModelError
from ..network import ModelOutput
from ..weights import store
from . import registry
from .descriptors import ModelDescriptor


@dataclass(frozen=True)
class ModelReference:
    """A model with specific weights. It is hashable and can be pickled."""

    descriptor: ModelDescriptor
    digest: str
    """The SHA-256 of the weights. A bundled model has one for each asset, joined by hyphens."""
    identity: str
    """Changes whenever the model's results would."""
    custom_path: Path | None = None
    """The weights, when the user selected them by path."""

    @property
    def name(self) -> str:
        """The name in the manifest and the metadata. It never includes a directory."""
        return self.descriptor.name

    @property
    def weights_path(self) -> Path:
        if self.custom_path or self.descriptor.weights:
            return self.custom_path or store.get_weights_path(self.descriptor)
        return assets.FOLDER / self.descriptor.assets[0]

    @property
    def store_name(self) -> str:
        """The directory of the store that holds what is derived from the weights."""
        return store.CUSTOM_FILES if self.custom_path else self.name


def create_reference(descriptor: ModelDescriptor, digest: str = "", custom_path: Path | None = None) -> ModelReference:
    """`digest` defaults to that of the installed or published weights."""
    asset_digests = [_hash_asset(name) for name in descriptor.assets]
    digest = digest or (store.get_digest(descriptor) if descriptor.weights else "-".join(asset_digests))
    identity = "".join(asset_digest[:8] for asset_digest in asset_digests)
    identity = identity or digest[:16] + descriptor.import_network_type().get_identity_suffix()
    return ModelReference(descriptor, digest, identity, custom_path)


@functools.cache
def resolve_bundled_model(name: str) -> ModelReference:
    return create_reference({model.name: model for model in (registry.BUILTIN, *registry.STAGE_MODELS)}[name])


def resolve_model(name_or_path: str, output: ModelOutput) -> ModelReference:
    """A path is hashed once, and resolves to the published model with the same digest if there is one."""
    names = registry.list_model_names(output)
    if name_or_path in names:
        return create_reference(registry.MODELS[name_or_path])
    try:
        path = Path(name_or_path).expanduser().absolute()
        status = path.stat()
        descriptor = registry.CUSTOM_FILE_DESCRIPTORS[output](path.name, path.name, license="unknown")
        digest = _hash_custom_file(path, descriptor, status.st_size, status.st_mtime_ns)
    except PermissionError:
        raise ModelError(f"{name_or_path} cannot be read.") from None
    except OSError, RuntimeError, ValueError:
        raise ModelError(
            f"There is no such model as {name_or_path!r}. Choose one of: {', '.join(names)}, or give the path of a "
            "model's file."
        ) from None
    if (published := registry.find_descriptor(digest)) and store.is_installed(published, digest):
        return create_reference(published)  # The installed copy may already be converted.
    return create_reference(published or descriptor, digest, path)


@functools.cache
def _hash_asset(name: str) -> str:
    return store.hash_file(assets.FOLDER / name)


@functools.lru_cache(maxsize=16)
def _hash_custom_file(path: Path, descriptor: ModelDescriptor, size: int, modified_ns: int) -> str:
    """Check the file's signature first. `size` and `modified_ns` only invalidate the cache."""
    network_type = descriptor.import_network_type()
    with path.open("rb") as file:
        if not file.read(2).startswith(network_type.file_signatures):
            raise ModelError(f"{path} is not {network_type.file_description}.")
    return store.hash_file(path)
