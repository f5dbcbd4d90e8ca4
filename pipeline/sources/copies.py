"""Give a new photo the corrections of a byte-identical photo, so that a rejection follows a copied file."""

import functools

from ..records import SourceRecord
from ..storage.corrections import CorrectionsByPart
from ..storage.journal import Journal


class CopyMatcher:
    def __init__(self, journal: Journal, corrections: dict[str, CorrectionsByPart]) -> None:
        self._journal, self._corrections = journal, corrections

    @functools.cached_property
    def _corrections_by_hash(self) -> dict[str, CorrectionsByPart]:
        records = filter(None, map(self._journal.find_by_id, sorted(self._corrections)))
        return {record.sha256: self._corrections[record.photo_id] for record in records}

    def inherit_corrections(self, record: SourceRecord, sha256: str) -> CorrectionsByPart:
        """Return the corrections that `record` has afterwards. The two photos are independent from then on."""
        if record.photo_id not in self._corrections and (parts := self._corrections_by_hash.get(sha256)):
            self._journal.corrections.replace(record.photo_id, parts)
            self._corrections[record.photo_id] = parts
        return self._corrections.get(record.photo_id, {})
