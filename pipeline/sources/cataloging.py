"""Apply a catalogue and a name template to the sources of a job."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import CannotStart
from ..filesystem import get_relative_path
from ..naming import NameInputs, NameTemplate, get_natural_sort_key
from ..records import CatalogValues, SourceRecord
from ..storage.journal import Journal
from .catalog import Catalog, load_catalog
from .roots import RootRegistry, Source

type CatalogArgument = Path | str | None
"""A path, `"none"` to remove the values of an earlier catalogue, or `None` to continue with it."""


class ListedSource(NamedTuple):
    name: str
    path: Path
    has_results: bool


class Cataloger:
    """Serves every scan of one job. A photo keeps its catalogue values in its record, so they outlast the file."""

    def __init__(self, journal: Journal, argument: CatalogArgument, template: str | None) -> None:
        self._journal, self._argument, self.template = journal, argument, template or ""
        self._catalog: Catalog | None = None
        self._sequences: dict[str, int] = {}
        self._next_sequence = 1 + max(map(int, journal.get_notes("sequence")), default=0)
        self._locations: list[str] | None = None
        self._is_first_listing, self.notices = True, list[str]()

    def load_catalog(self, sources: Sequence[Source], roots: RootRegistry) -> None:
        """Load the given catalogue, or the one that these source directories were last run with."""
        if self._locations is not None:
            return
        self._locations = [roots.encode_location(source.directory) for source in sources if source.file_names is None]
        remembered = dict(map(json.loads, self._journal.get_notes("catalog")))
        paths = {remembered.get(location) for location in self._locations}
        if self._argument not in (None, "none"):
            self._catalog = load_catalog(Path(self._argument).absolute())
            self.notices += self._catalog.notices
        elif self._argument is None and len(paths) == 1 and (relative_path := paths.pop()):
            if (path := (self._journal.output_directory / relative_path).resolve()).is_file():
                self._catalog = load_catalog(path)
            else:
                self.notices.append(
                    f"The catalogue {path} is no longer there. Its photos keep the values that it gave."
                )

    def remember_catalog(self) -> None:
        if self._argument is not None:
            remembered = dict(map(json.loads, self._journal.get_notes("catalog")))
            path = self._catalog and get_relative_path(self._catalog.path, self._journal.output_directory)
            remembered |= dict.fromkeys(self._locations or (), path)
            self._journal.set_notes("catalog", {json.dumps(item) for item in remembered.items() if item[1]})

    @property
    def needs_listing(self) -> bool:
        """Whether `prepare_sources` must see every source of a scan before any is planned."""
        return bool(self._catalog or self.template)

    def prepare_sources(self, sources: Sequence[ListedSource], roots: RootRegistry) -> None:
        """Match rows and check names. The first listing raises `CannotStart`. Later ones, of a hot folder, do not."""
        try:
            new_names = sorted((source.name for source in sources if not source.has_results), key=get_natural_sort_key)
            self._sequences = {name: self._next_sequence + index for index, name in enumerate(new_names)}
            if self._catalog:
                self._catalog.match_sources((source.name, source.path) for source in sources)
            if self._is_first_listing:
                self.notices += self._catalog.list_unmatched_rows() if self._catalog else []
                if self.template and new_names:
                    inputs = [self._create_inputs(s.name, s.path) for s in sources if not s.has_results]
                    NameTemplate(self.template).check_names(inputs, dict(self._iterate_taken_stems(roots)))
        except CannotStart as error:
            if self._is_first_listing:
                raise
            self.notices.append(str(error))
        self._is_first_listing = False

    def _iterate_taken_stems(self, roots: RootRegistry) -> Iterator[tuple[str, str]]:
        """A photo whose source has gone may be among the new names, after a rename."""
        for record in self._journal.iterate_records():
            if record.sha256 and not record.is_replaced and os.path.lexists(roots.get_source_path(record)):
                yield record.photo_id, record.source

    def _create_inputs(self, name: str, path: Path) -> NameInputs:
        row = self._catalog and self._catalog.get_row(name)
        return NameInputs(name, path, self._sequences.get(name, self._next_sequence), row.fields if row else {})

    def format_stem(self, name: str, path: Path) -> str:
        """Return the stem of a new photo from the template, or `""` for the default. Call within a transaction."""
        if not self.template:
            return ""
        inputs = self._create_inputs(name, path)
        try:
            stem = NameTemplate(self.template).format_stem(inputs)
        except ValueError as error:
            self.notices.append(f"{name} gets the default name: {error}.")
            return ""
        if inputs.sequence >= self._next_sequence:
            self._next_sequence = inputs.sequence + 1
            self._journal.set_notes("sequence", {str(inputs.sequence)})
        return stem

    def get_values(self, record: SourceRecord) -> CatalogValues | None:
        if not self._catalog:
            return None if self._argument == "none" else record.catalog
        row = self._catalog.get_row(record.source)
        return row and CatalogValues(description=row.description, settings=row.settings)
