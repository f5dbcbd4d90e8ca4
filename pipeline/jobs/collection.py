"""An output directory, as seen from outside a job."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from ..errors import CannotStart
from ..layout import MANIFEST_NAME, get_journal_path
from ..photo import Photo
from ..processing.corrections import NO_CORRECTIONS, Corrections
from ..processing.recipe import Recipe
from ..sources.roots import RootRegistry
from ..storage.access import (
    OutputUnavailable,
    get_schema_version,
    open_for_reading,
    open_for_writing,
    open_scratch_copy,
)
from ..storage.commit import reconcile_pending_commits
from ..storage.corrections import CorrectionStore, get_provisional_id
from ..storage.journal import SCHEMA_VERSION
from ..storage.manifest import is_manifest, write_manifest
from .staleness import StaleFileFinder

MAX_PHOTOS_FOR_EAGER_MANIFEST = 2000
"""Up to this many, `corrections.save` also rewrites the manifest. Above it, a loop of calls would be quadratic."""


class _NamedCorrectionStore(CorrectionStore):
    def __init__(self, collection: Collection) -> None:
        super().__init__(collection.output)
        self._collection = collection

    def save(self, source: str, part: str, corrections: Corrections) -> None:
        """Save the corrections of one part of the photo that the manifest now names `source`."""
        record, photo_count = None, 0
        if self._collection.exists:
            with open_for_reading(self._collection.output) as journal:
                record, photo_count = journal.find_by_source(source), journal.get_highest_row_id()
        photo_id = record.photo_id if record else get_provisional_id(source)
        for result in record.results if record else ():
            if result.part == part and result.geometry:
                corrections = corrections.to_source(result.geometry)
        self.replace(photo_id, self.load(photo_id) | {part: corrections})
        if record and photo_count <= MAX_PHOTOS_FOR_EAGER_MANIFEST:
            self._collection.update_manifest()


class Collection:
    """Holds nothing open, so any thread may use it, also while a job runs."""

    def __init__(self, output: Path | str) -> None:
        self.output = Path(output).resolve()

    @property
    def exists(self) -> bool:
        return get_journal_path(self.output).is_file()

    @property
    def corrections(self) -> _NamedCorrectionStore:
        if 0 < get_schema_version(self.output) < SCHEMA_VERSION:
            self.reconcile()
        return _NamedCorrectionStore(self)

    def photos(self, *, waiting: bool = False) -> Iterator[Photo]:
        """Yield by source name. `waiting` adds the photos that a job has found and not yet finished."""
        with open_for_reading(self.output) as journal:
            yield from journal.iterate_photos(include_waiting=waiting)

    def recipe(self, photo: Photo) -> Recipe | None:
        """Return the recipe that `photo` was last restored with."""
        return self.get_recipe(photo.recipe_id)

    def get_recipe(self, recipe_id: int) -> Recipe | None:
        with open_for_reading(self.output) as journal:
            return journal.get_recipe(recipe_id)

    def get_last_recipe(self) -> Recipe | None:
        """Return the recipe of the last job. Nothing is written, even if the journal is old or lost."""
        if not self.output.is_dir():
            return None
        is_current = get_schema_version(self.output) == SCHEMA_VERSION
        with (open_for_reading if is_current else open_scratch_copy)(self.output) as journal:
            return journal.get_last_recipe()

    def has_unfinished_job(self) -> bool:
        with open_for_reading(self.output) as journal:
            return bool(journal.get_notes("unfinished_scan")) or journal.has_status("waiting")

    def reconcile(self) -> None:
        """Settle the commits of a killed job, and migrate or rebuild the journal. Do nothing while a job runs."""
        if self.exists or is_manifest(self.output / MANIFEST_NAME):
            with contextlib.suppress(OutputUnavailable), open_for_writing(self.output) as journal:
                reconcile_pending_commits(journal)

    def update_manifest(self) -> str:
        """Return a notice for the user, or `""`. While a job runs, the update is left to that job."""
        with contextlib.suppress(OutputUnavailable), open_for_writing(self.output) as journal:
            reconcile_pending_commits(journal)
            return write_manifest(journal)[1]
        return ""

    def set_review(self, photos: Iterable[Photo], review: Literal["", "keep", "reject"]) -> str:
        """Return the notice of `update_manifest`."""
        store, parts_by_id = self.corrections, defaultdict(list)
        for photo in photos:
            parts_by_id[photo.photo_id].append(photo.part)
        for photo_id, part_names in parts_by_id.items():
            parts = store.load(photo_id)
            changes = {part: parts.get(part, NO_CORRECTIONS).replace(review=review) for part in part_names}
            if parts | changes != parts:
                store.replace(photo_id, parts | changes)
        return self.update_manifest()

    def find_stale_files(self) -> dict[str, str]:
        """Return the reason for each output path that does not show its photo's current corrections."""
        with open_for_reading(self.output) as journal:
            finder, corrections = StaleFileFinder(journal.get_recipe), journal.corrections.load_all()
            return {
                file.path: reason
                for record in journal.iterate_records()
                for _, _, file, reason in finder.find_stale_files(record, corrections.get(record.photo_id, {}))
            }

    def find_outdated_sources(self) -> dict[Recipe, list[Path]]:
        """Return the sources that a job could bring up to date with their corrections, by the recipe to use.

        Rejected results do not count, nor do those that were edited in another program, which are never replaced.
        """
        outdated = defaultdict(list)
        with open_for_reading(self.output) as journal:
            finder, corrections = StaleFileFinder(journal.get_recipe), journal.corrections.load_all()
            roots = RootRegistry(journal)
            for record in journal.iterate_records():
                parts, recipe = corrections.get(record.photo_id, {}), journal.get_recipe(record.recipe_id) or Recipe()
                is_outdated = any(
                    not file.is_edited
                    and (role == "restored" or role in recipe.also or (role == "cutout" and recipe.cutout))
                    for result, role, file, _ in finder.find_stale_files(record, parts)
                    if result.outlines or parts.get(result.part, NO_CORRECTIONS).review != "reject"
                )
                if is_outdated and not record.is_replaced and (path := roots.get_source_path(record)).is_file():
                    outdated[recipe].append(path)
        return dict(outdated)

    def relocate_sources(self, directory: Path | str) -> int:
        """Record that a source directory is now `directory`. Return its number of photos, or 0 if it holds others."""
        if not self.exists:
            raise CannotStart(f"{self.output} is not a folder of Albumen's results.")
        with open_for_writing(self.output) as journal:
            root = RootRegistry(journal).relocate_root(Path(directory).resolve())
            return sum(root is not None and record.root_id == root.id for record in journal.iterate_records())
