"""The tiles of one batch with their corrections, indexed for filtering, searching and sorting."""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ....pipeline import Corrections
from ....pipeline.metadata.dates import format_date, get_sort_key
from ....pipeline.metadata.description import Description
from ....pipeline.processing.corrections import NO_CORRECTIONS
from ....pipeline.stages.registry import INFORMATIONAL_FLAGS
from .tile import CorrectionsByPart, SourceTiles, Tile, TileKey

type FilterName = Literal[
    "all", "favorite", "unreviewed", "kept", "flagged", "edited", "rejected", "failed", "auxiliary"
]
"""`all` omits files that gave no result. `auxiliary` is the whole sheets and the backs that are paired with a front."""
type SortOrder = Literal["name", "date"]

_IGNORED_FLAGS = INFORMATIONAL_FLAGS | {"edited"}
_EMPTY_DESCRIPTION = Description()


def _normalize_text(text: str) -> str:
    """Fold case and remove accents."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


class Gallery:
    def __init__(self) -> None:
        self.corrections_by_photo: dict[str, CorrectionsByPart] = {}
        self.missing_directories: set[Path] = set()
        """Source directories that have results but no longer exist."""
        self.is_complete = self.has_results = False
        self._tiles_by_source: dict[str, tuple[Tile, ...]] = {}
        self._source_keys: dict[str, str] = {}
        """By `photo_id`."""
        self._filter_members: dict[FilterName, set[TileKey]] = defaultdict(set)
        self._descriptions: dict[TileKey, Description] = {}
        self._search_texts: dict[TileKey, str] = {}
        self._is_sorted = True

    @property
    def source_count(self) -> int:
        return len(self._tiles_by_source)

    def count_tiles(self, filter_name: FilterName) -> int:
        return len(self._filter_members[filter_name])

    def count_sources_by_status(self) -> Counter[str]:
        return Counter(tiles[0].status for tiles in self._tiles_by_source.values())

    def matches_filter(self, tile: Tile, filter_name: FilterName) -> bool:
        return tile.key in self._filter_members[filter_name]

    def replace_sources(self, sources: Iterable[SourceTiles]) -> None:
        """Corrections that are already in memory may be newer than those in `sources`, and are kept."""
        for source in sources:
            self._replace_source(source)

    def _replace_source(self, source: SourceTiles) -> None:
        first_tile = source.tiles[0]
        key, photo_id = first_tile.source_key, first_tile.photo_id
        if source.corrections:
            self.corrections_by_photo.setdefault(photo_id, source.corrections)
        if photo_id:
            previous_key, self._source_keys[photo_id] = self._source_keys.get(photo_id, key), key
            if previous_key != key and self._tiles_by_source.get(previous_key, source.tiles)[0].photo_id == photo_id:
                self._remove_from_indexes(self._tiles_by_source.pop(previous_key, ()))
        self._remove_from_indexes(self._tiles_by_source.get(key, ()))
        self._is_sorted &= key in self._tiles_by_source or key > next(reversed(self._tiles_by_source), "")
        self._tiles_by_source[key] = source.tiles
        for tile in source.tiles:
            self._add_to_indexes(tile)

    def merge_sources(self, sources: Iterable[SourceTiles]) -> None:
        """Add the output of a listing, which may be older than the tiles that a job has reported since."""
        for source in sources:
            known_tiles = self._tiles_by_source.get(source.tiles[0].source_key)
            if not known_tiles or known_tiles[0].status == "waiting" != source.tiles[0].status:
                self._replace_source(source)

    def contains_source(self, source_key: str) -> bool:
        return source_key in self._tiles_by_source

    def find_tile(self, key: TileKey) -> Tile | None:
        return next((tile for tile in self._tiles_by_source.get(key[0], ()) if tile.part == key[1]), None)

    def find_back(self, tile: Tile) -> Tile | None:
        back_name = tile.get_decision("back")
        return (
            next((t[0] for t in self._tiles_by_source.values() if t[0].source_name == back_name), None)
            if back_name
            else None
        )

    def get_source_corrections(self, tile: Tile) -> CorrectionsByPart:
        return self.corrections_by_photo.get(tile.photo_id, {})

    def get_corrections(self, tile: Tile) -> Corrections:
        return self.get_source_corrections(tile).get(tile.part, NO_CORRECTIONS)

    def set_source_corrections(self, tile: Tile, corrections: CorrectionsByPart) -> None:
        self.corrections_by_photo[tile.photo_id] = corrections
        self._replace_source(SourceTiles(self._tiles_by_source[self._source_keys[tile.photo_id]], corrections))

    def get_description(self, tile: Tile) -> Description:
        """Return the source's description, overridden by the corrections."""
        return self._descriptions.get(tile.key, _EMPTY_DESCRIPTION)

    def list_people(self) -> list[str]:
        return sorted({name for description in self._descriptions.values() for name in description.people or ()})

    def list_tiles(self, filter_name: FilterName = "all", query: str = "", order: SortOrder = "name") -> list[Tile]:
        """Every word of `query` must occur in the name or the description. Undated photos sort last."""
        if not self._is_sorted:
            items = sorted(self._tiles_by_source.items(), key=lambda item: item[1][0].source_path)
            self._tiles_by_source, self._is_sorted = dict(items), True
        members = self._filter_members[filter_name]
        tiles = [tile for tile in itertools.chain.from_iterable(self._tiles_by_source.values()) if tile[:2] in members]
        for word in _normalize_text(query).split():
            tiles = [
                tile
                for tile in tiles
                if word in _normalize_text(tile.source_name) or word in self._search_texts.get(tile[:2], "")
            ]
        if order == "date":
            dates = {key: get_sort_key(value.date) for key, value in self._descriptions.items() if value.date}
            tiles.sort(key=lambda tile: dates.get(tile[:2], "~"))
        return tiles

    def _add_to_indexes(self, tile: Tile) -> None:
        key, corrections, has_result = tile.key, self.get_corrections(tile), bool(tile.restored_path)
        self.has_results |= has_result
        is_photo = tile.is_photo
        conditions: dict[FilterName, bool] = {
            "all": is_photo and (has_result or not tile.is_failed),
            "auxiliary": not is_photo,
            "favorite": is_photo and corrections.favorite,
            "unreviewed": is_photo and has_result and not corrections.review,
            "kept": is_photo and corrections.review == "keep",
            "rejected": corrections.review == "reject",
            "flagged": not corrections.review and not _IGNORED_FLAGS.issuperset(tile.flags),
            "edited": is_photo
            and ("edited" in tile.flags or (corrections is not NO_CORRECTIONS and corrections.changes_result)),
            "failed": tile.is_failed,
        }
        for filter_name, condition in conditions.items():
            if condition:
                self._filter_members[filter_name].add(key)
        description = tile.description or _EMPTY_DESCRIPTION
        if corrections.description:
            description = description.merge(corrections.description)
        if description is not _EMPTY_DESCRIPTION:
            date = description.date and format_date(description.date)
            texts = description.title, description.caption, description.place, date, *(description.people or ())
            self._descriptions[key] = description
            self._search_texts[key] = _normalize_text(" ".join(filter(None, (*texts, *(description.keywords or ())))))

    def _remove_from_indexes(self, tiles: Iterable[Tile]) -> None:
        for tile in tiles:
            self._descriptions.pop(tile.key, None)
            self._search_texts.pop(tile.key, None)
            for members in self._filter_members.values():
                members.discard(tile.key)
