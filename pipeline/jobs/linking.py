"""Relate photos to one another: a back to its front, and a duplicate to the best scan of the same print."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..layout import parse_part_name
from ..naming import get_natural_sort_key
from ..records import ResultRecord, SourceRecord
from ..storage.journal import Journal

_BACK_KINDS = ("back", "document")
_NON_PHOTO_KINDS = (*_BACK_KINDS, "target")
_SIDE_PATTERN = re.compile(r"(?:[-_ ]|(?<=\d))(?:front|back|recto|verso|reverse|[fbrv])$", re.IGNORECASE)


class _Entry(NamedTuple):
    row_id: int
    source: str
    part: str
    kind: str
    aspect_ratio: float
    front_name: str
    fingerprint: str
    quality: float

    def is_back_of(self, front: _Entry) -> bool:
        """A densely written postcard is classified as a document, but has the shape of its front."""
        if front.kind in _NON_PHOTO_KINDS:
            return False
        has_same_shape = math.isclose(self.aspect_ratio, front.aspect_ratio, rel_tol=0.02)
        return self.kind == "back" or (self.kind == "document" and has_same_shape)


def update_links(journal: Journal) -> None:
    """Recompute `ResultRecord.links` throughout the journal, if a commit or a rename has made them stale."""
    if not journal.get_notes("stale_links"):
        return
    entries, links = list[_Entry](), defaultdict[int, defaultdict[str, dict[str, str]]](lambda: defaultdict(dict))
    for record in journal.iterate_records():
        for result in record.results:
            # A rebuilt journal has no fingerprints, so its duplicates cannot be found again.
            if result.links:
                kept = {} if result.fingerprint else {k: v for k, v in result.links.items() if k == "duplicate_of"}
                links[record.row_id][result.part] = kept
            if not record.is_replaced:
                entries.append(_create_entry(record, result))
    for front, back in _pair_backs(entries):
        links[front.row_id][front.part]["back"], links[back.row_id][back.part]["front"] = back.source, front.source
    for duplicate, best in _pair_duplicates(entries):
        links[duplicate.row_id][duplicate.part]["duplicate_of"] = best.source + (f" ({best.part})" if best.part else "")
    with journal.transaction():
        for row_id, links_by_part in links.items():
            (record,) = journal.get_records([row_id])
            for result in record.results:
                result.links = links_by_part[result.part]
            journal.save_record(record)
        journal.add_notes("decision", {name for parts in links.values() for each in parts.values() for name in each})
        journal.set_notes("stale_links", set())


def _create_entry(record: SourceRecord, result: ResultRecord) -> _Entry:
    kind, front_name = result.decisions.get("kind", ""), result.decisions.get("front_name", "")
    aspect_ratio = min(result.width, result.height) / max(result.width, result.height, 1)
    fingerprint = "" if kind in _NON_PHOTO_KINDS or result.outlines else result.fingerprint
    return _Entry(
        record.row_id, record.source, result.part, kind, aspect_ratio, front_name, fingerprint, result.quality
    )


def _pair_backs(entries: Sequence[_Entry]) -> Iterator[tuple[_Entry, _Entry]]:
    """A back belongs to the front that its scanner named, or else to the page just before it in its directory."""
    pages_by_directory = {
        posixpath.dirname(entry.source): list[_Entry]() for entry in entries if entry.kind in _BACK_KINDS
    }
    for entry in entries:
        if (directory := posixpath.dirname(entry.source)) in pages_by_directory and not parse_part_name(entry.part)[1]:
            pages_by_directory[directory].append(entry)
    for pages in pages_by_directory.values():
        by_name = {posixpath.basename(page.source): page for page in reversed(pages)}
        pages.sort(key=_get_scan_order)
        for previous, page in zip([None, *pages], pages, strict=False):
            if (front := by_name.get(page.front_name, previous)) and page.is_back_of(front):
                yield front, page


def _get_scan_order(page: _Entry) -> tuple[list[str | int], bool]:
    """Order `12_front` before `12_back`, which the alphabet would not."""
    stem = posixpath.splitext(page.source)[0]
    base_name = _SIDE_PATTERN.sub("", stem)
    return get_natural_sort_key(base_name), base_name != stem and page.kind in _BACK_KINDS


def _pair_duplicates(entries: Sequence[_Entry]) -> Iterator[tuple[_Entry, _Entry]]:
    candidates = [entry for entry in entries if entry.fingerprint]
    if len(candidates) > 1:
        from ..imaging.duplicates import find_duplicates

        for indexes in find_duplicates([entry.fingerprint for entry in candidates]):
            best, *others = sorted((candidates[index] for index in indexes), key=lambda entry: -entry.quality)
            yield from ((other, best) for other in others)
