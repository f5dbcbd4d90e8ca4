"""List a batch's photos from its journal and its source directories. These functions block on I/O."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....pipeline import Collection
from ....pipeline.layout import escape_surrogates
from ....pipeline.sources.discovery import MAX_BATCH_SIZE, DiscoveredFile
from ....pipeline.sources.roots import list_source_files
from .tile import SourceTiles, Tile


def list_results(
    sources: Sequence[Path], output_directory: Path, source_directories: set[Path]
) -> Iterator[Sequence[SourceTiles]]:
    """Yield the journal's photos under `sources`, or all if it is empty, and add to `source_directories`.

    `sources` need not exist any more.
    """
    if not (collection := Collection(output_directory)).exists:
        return
    paths = {str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name) for path in sources}
    prefixes = tuple(path.rstrip(os.sep) + os.sep for path in paths)
    load_corrections = collection.corrections.create_loader()

    def generate_sources() -> Iterator[SourceTiles]:
        for photo_id, group in itertools.groupby(collection.photos(waiting=True), lambda photo: photo.photo_id):
            tiles = tuple(map(Tile.from_photo, photos := list(group)))
            if not sources or tiles[0].source_path in paths or tiles[0].source_path.startswith(prefixes):
                source_directories.add(photos[0].source_directory)
                yield SourceTiles(tiles, load_corrections(photo_id))

    yield from itertools.batched(generate_sources(), MAX_BATCH_SIZE, strict=False)


def count_restored_photos(sources: Sequence[Path], output_directory: Path) -> int:
    chunks = list_results(sources, output_directory, set())
    return sum(tile.is_photo and tile.status == "done" for chunk in chunks for source in chunk for tile in source.tiles)


def list_originals(sources: Sequence[Path], output_directory: Path) -> Iterator[Sequence[SourceTiles]]:
    """Yield the files under those of `sources` that exist."""
    prefixes = [f"{path.resolve()}{os.sep}" for path in sources if path.is_dir()]

    def create_source(path: str, file: DiscoveredFile) -> SourceTiles:
        name = next((path.removeprefix(prefix) for prefix in prefixes if path.startswith(prefix)), file.name)
        return SourceTiles(
            (Tile(path, "", path, escape_surrogates(name.replace(os.sep, "/")), file.status, file.message),), {}
        )

    if existing_sources := [path for path in sources if path.exists()]:
        for files in list_source_files(existing_sources, output_directory):
            yield [create_source(str(path), file) for path, file in files]
