"""Load the visible thumbnails in the background, with an LRU cache."""

from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from ..dispatcher import THREAD_COUNTS, Dispatcher
from ..images import load_tile_image
from ..state.tile import Tile, TileKey

MAX_CACHE_BYTES = 80_000_000
_ENTRY_OVERHEAD_BYTES = 10_000


def _estimate_bytes(image: QImage | None) -> int:
    return _ENTRY_OVERHEAD_BYTES + (image.sizeInBytes() if image else 0)


class ThumbnailCache(QObject):
    loaded = Signal()

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self._dispatcher, self._output_directory, self._max_side = dispatcher, Path(), 0
        self._entries: OrderedDict[TileKey, tuple[str, QImage | None]] = OrderedDict()
        """The tile's version, and its image or `None` if the file is unreadable."""
        self._pending_tiles: list[Tile] = []
        self._loading_keys: set[TileKey] = set()
        self._byte_count = 0

    def get_image(self, tile: Tile) -> QImage | None:
        """Until the current version is loaded, return the thumbnail of the source or of the previous version."""
        if tile.key not in self._entries:
            return None
        self._entries.move_to_end(tile.key)
        return self._entries[tile.key][1]

    def is_current(self, tile: Tile) -> bool:
        return tile.key in self._entries and self._entries[tile.key][0] == tile.version

    def request_tiles(self, tiles: Sequence[Tile], output_directory: Path, max_side: int) -> None:
        """Replace the pending requests, so that tiles that have scrolled out of view are never read."""
        self._pending_tiles, self._output_directory, self._max_side = [*reversed(tiles)], output_directory, max_side
        self._submit_pending_tiles()

    def _submit_pending_tiles(self) -> None:
        while self._pending_tiles and len(self._loading_keys) < THREAD_COUNTS["thumbnails"]:
            if not self.is_current(tile := self._pending_tiles.pop()) and tile.key not in self._loading_keys:
                self._submit_tile(tile, self._output_directory, self._max_side)

    def _submit_tile(self, tile: Tile, output_directory: Path, max_side: int) -> None:
        self._loading_keys.add(tile.key)
        self._dispatcher.submit_task(
            "thumbnails",
            lambda: load_tile_image(tile, output_directory, max_side).convertToFormat(
                QImage.Format.Format_ARGB32_Premultiplied
            ),
            lambda image: self._store_image(tile, image),
            lambda error: self._store_image(tile, None),
        )

    def _store_image(self, tile: Tile, image: QImage | None) -> None:
        self._loading_keys.discard(tile.key)
        if tile.key in self._entries:
            self._byte_count -= _estimate_bytes(self._entries.pop(tile.key)[1])
        self._entries[tile.key] = tile.version, image
        self._byte_count += _estimate_bytes(image)
        while self._byte_count > MAX_CACHE_BYTES:
            self._byte_count -= _estimate_bytes(self._entries.popitem(last=False)[1][1])
        self._submit_pending_tiles()
        self.loaded.emit()
