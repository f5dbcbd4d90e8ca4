"""Load the original, the result and the cut-out of the open photo.

A current result is read from its files. Any other is rendered by the worker, with the stages that a job runs.
"""

import functools
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QImage

from ....models.library import ModelStatus
from ....pipeline import Collection, Corrections, PhotoError, Recipe
from ....pipeline.geometry import Geometry
from ....pipeline.layout import parse_part_name
from ....pipeline.processing.preview_types import Preview
from ....pipeline.records import Outlines
from ..dispatcher import ErrorHandler, format_error
from ..images import load_image, wrap_array
from ..state.edits import select_rendering_corrections
from ..state.tile import CorrectionsByPart, Tile
from ..text import tr
from ..tile_text import format_failure
from .model_transfers import list_missing_models

if TYPE_CHECKING:
    from ..session import Session

SCREEN_SIDE, FULL_SIDE = 2000, 1 << 16
MAX_PREVIEW_PIXELS = 60_000_000
"""The worker does not send a larger photo at full size."""
MAX_CACHED_PHOTO_COUNT = 4


@dataclass(frozen=True)
class PhotoImages:
    before: QImage | None = None
    after: QImage | None = None
    cutout: QImage | None = None
    size: QSize = field(default_factory=QSize)
    """Of the full-size result."""
    outlines: Outlines = ()
    flags: tuple[str, ...] = ()
    geometry: Geometry | None = None
    repair_mask: np.ndarray | None = None
    is_preview: bool = False
    error_message: str = ""
    missing_models: tuple[ModelStatus, ...] = ()

    @classmethod
    def from_preview(cls, preview: Preview) -> Self:
        return cls(
            wrap_array(preview.before),
            wrap_array(preview.after),
            None if preview.cutout is None else wrap_array(preview.cutout),
            QSize(preview.width, preview.height),
            preview.outlines,
            preview.flags,
            preview.geometry,
            None if (mask := preview.overlays.get("filled")) is None else np.ascontiguousarray(mask),
            is_preview=True,
        )


def _read_images(tile: Tile, output_directory: Path, corrections: Corrections, max_side: int) -> PhotoImages:
    """Return the images that are readable, so that a result can be reviewed without its source."""
    # Imported lazily, because OpenCV would delay the first paint.
    from ....pipeline.processing.display import load_original

    def read_original() -> QImage:
        if not (path := Path(tile.source_path)).exists() or tile.is_replaced:
            raise PhotoError(tr("The original is no longer at {}, so it cannot be compared or corrected.").format(path))
        return wrap_array(load_original(path, max_side, tile.geometry, corrections, parse_part_name(tile.part)[0]))

    errors = []

    def read_image(read: Callable[[], QImage]) -> QImage | None:
        try:
            return read()
        except PhotoError as error:
            errors.append(format_failure(str(error)))
            return None

    after, cutout = (
        read_image(functools.partial(load_image, output_directory / path, max_side)) if path else None
        for path in (tile.restored_path, tile.cutout_path)
    )
    before = read_image(read_original)
    size = QSize(tile.width, tile.height) if tile.width else (after or before or QImage()).size()
    return PhotoImages(before, after, cutout, size, tile.outlines, tile.flags, error_message=" ".join(errors[:1]))


class PreviewLoader(QObject):
    images_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session.dispatcher)
        self._session, self._review = session, session.review
        self.tile: Tile | None = None
        self.images = PhotoImages()
        self.uses_batch_recipe = False
        """Preview with the batch's recipe instead of the one that the photo was restored with."""
        self.overrides: dict[str, object] | None = None
        """If not `None`, the photo is always rendered by the worker, with these corrections replaced."""
        self._recipes: dict[tuple[Path, int], Recipe | None] = {}
        self._file_cache: OrderedDict[object, PhotoImages] = OrderedDict()
        self._last_request_id = self._last_response_id = self._first_request_id = 0
        """A response is used if it is for the current photo and no later one has arrived."""
        self._request_key: object = None

    @property
    def is_loading(self) -> bool:
        return self._last_response_id < self._last_request_id

    @property
    def recipe(self) -> Recipe | None:
        """`None` until the photo's recipe has been read from the journal."""
        tile, batch = self.tile, self._session.selected_batch
        if tile and batch and tile.restored_path and not (self.uses_batch_recipe and batch.sources):
            return self._recipes.get((self._review.output_directory, tile.recipe_id))
        return self._session.recipe

    def set_tile(self, tile: Tile | None, next_tile: Tile | None = None) -> None:
        """Load `tile` unless its inputs are unchanged, and prefetch `next_tile`."""
        if not tile or not self.tile or tile.key != self.tile.key:
            self.images, self._request_key = PhotoImages(), None
            self._first_request_id = self._last_response_id = self._last_request_id = self._last_request_id + 1
        self.tile = tile
        if (
            tile
            and tile.restored_path
            and (key := (self._review.output_directory, tile.recipe_id)) not in self._recipes
        ):
            self._recipes[key] = None
            self._session.dispatcher.submit_task(
                "images", lambda: Collection(key[0]).get_recipe(key[1]), functools.partial(self._store_recipe, key)
            )
        self._request_images(full_size=False)
        if next_tile and next_tile.restored_path and next_tile.photo_id not in self._review.modified_photo_ids:
            self._request_files(next_tile, SCREEN_SIDE, None)

    def reload_images(self) -> None:
        self._request_key, self.images = None, replace(self.images, missing_models=())
        self._request_images(full_size=False)
        self.images_changed.emit()

    def request_full_size(self) -> None:
        size, image = self.images.size, self.images.after or self.images.before
        is_too_large = self.images.is_preview and size.width() * size.height() > MAX_PREVIEW_PIXELS
        if image and image.width() < size.width() and not is_too_large:
            self._request_images(full_size=True)

    def warm_cache(self) -> None:
        """Have the worker analyze the photo now, so that the first correction is as fast as later ones."""
        tile, recipe = self.tile, self.recipe
        is_needed = tile and tile.restored_path and not (self.images.is_preview or self.is_loading)
        if is_needed and recipe and self.images.before and not list_missing_models([recipe]):
            self._render_preview({}, lambda preview: None, lambda error: None)

    def _get_corrections(self, overrides: dict[str, object] | None) -> CorrectionsByPart:
        """Return the source's corrections, with `overrides` applied to those of the open photo."""
        assert self.tile
        gallery = self._review.gallery
        parts = gallery.get_source_corrections(self.tile)
        if overrides:
            corrections = gallery.get_corrections(self.tile).to_source(self.tile.get_geometry())
            parts = {**parts, self.tile.part: corrections.replace(**overrides)}
        return select_rendering_corrections(parts)

    def _render_preview(
        self,
        overrides: dict[str, object] | None,
        on_result: Callable[[Preview], object],
        on_error: ErrorHandler,
        full_size: bool = False,
    ) -> None:
        """Neither callback is called if a later request supersedes this one."""
        session, tile, recipe, request_id = self._session, self.tile, self.recipe, self._last_request_id
        corrections, resources = self._get_corrections(overrides), session.runner.resources

        def send_request() -> None:
            if tile and recipe and request_id == self._last_request_id:
                future = session.workers.preview(
                    Path(tile.source_path), recipe, corrections, tile.part, resources=resources, full_size=full_size
                )
                session.dispatcher.watch_future(future, on_result, on_error)

        # Not on the main thread, because resolving a model's path hashes the file.
        session.dispatcher.submit_task("previews", send_request, None, on_error)

    def _store_recipe(self, key: tuple[Path, int], recipe: Recipe | None) -> None:
        self._recipes[key] = recipe or Recipe()
        self._request_images(full_size=False)
        self.images_changed.emit()

    def _requires_preview(self, tile: Tile) -> bool:
        if not tile.restored_path or tile.is_replaced:
            return tile.status == "waiting"
        stored_recipe = self._recipes.get((self._review.output_directory, tile.recipe_id))
        is_modified = tile.photo_id in self._review.modified_photo_ids or self.overrides is not None
        return is_modified or bool(stored_recipe and self.recipe != stored_recipe)

    def _request_images(self, *, full_size: bool) -> None:
        if not (tile := self.tile):
            return
        recipe, requires_preview = self.recipe, self._requires_preview(tile)
        key = (recipe, self._get_corrections(self.overrides)) if requires_preview else tile.version
        if (requires_preview and not recipe) or self._request_key in ((key, True), (key, full_size)):
            return
        self._request_key, self._last_request_id = (key, full_size), self._last_request_id + 1
        request_id = self._last_request_id

        def fall_back_to_files(error: BaseException) -> None:
            if request_id == self._last_request_id:
                self._request_files(tile, SCREEN_SIDE, request_id, error_message=format_failure(format_error(error)))

        if not (requires_preview and recipe):
            self._request_files(tile, FULL_SIDE if full_size else SCREEN_SIDE, request_id)
        elif missing_models := list_missing_models([recipe]):
            self._request_files(tile, SCREEN_SIDE, request_id, missing_models=tuple(missing_models))
        else:
            self._render_preview(
                self.overrides,
                lambda preview: self._set_images(request_id, PhotoImages.from_preview(preview)),
                fall_back_to_files,
                full_size,
            )

    def _request_files(self, tile: Tile, max_side: int, request_id: int | None, **fields: object) -> None:
        """A `request_id` of `None` only fills the cache. `fields` replace those of the loaded images."""
        output_directory, corrections = self._review.output_directory, self._review.gallery.get_corrections(tile)
        cache_key, first_request_id = (output_directory, tile.key, tile.version, max_side), self._first_request_id

        def read_images() -> PhotoImages | None:
            is_current = first_request_id == self._first_request_id
            return _read_images(tile, output_directory, corrections, max_side) if is_current else None

        def store_images(images: PhotoImages | None) -> None:
            if images and max_side == SCREEN_SIDE and not images.error_message:
                self._file_cache[cache_key] = images
                self._file_cache.move_to_end(cache_key)
                while len(self._file_cache) > MAX_CACHED_PHOTO_COUNT:
                    self._file_cache.popitem(last=False)
            if images and request_id:
                self._set_images(request_id, images if images.error_message else replace(images, **fields))

        if cache_key in self._file_cache:
            store_images(self._file_cache[cache_key])
        else:
            self._session.dispatcher.submit_task("images", read_images, store_images)

    def _set_images(self, request_id: int, images: PhotoImages) -> None:
        if request_id > self._last_response_id:
            self._last_response_id, self.images = request_id, images
            self.images_changed.emit()
