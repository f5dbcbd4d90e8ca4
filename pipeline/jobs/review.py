"""Keep or reject photos by pattern."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..patterns import match_photos
from ..photo import Photo
from .collection import Collection


def apply_reviews(
    output: Path | str, *, keep: Iterable[str] = (), reject: Iterable[str] = (), clear: Iterable[str] = ()
) -> tuple[dict[str, list[Photo]], str]:
    """Return the photos by action, and a notice or `""`. Nothing changes if a pattern matches no photo.

    Where patterns overlap, `reject` wins over `keep`, and `keep` over `clear`.
    """
    collection = Collection(output)
    collection.reconcile()
    photos = list(collection.photos(waiting=True))
    actions = {
        (photo.photo_id, photo.part): action
        for action, patterns in (("clear", clear), ("keep", keep), ("reject", reject))
        for photo in match_photos(photos, patterns)
    }
    by_action: dict[str, list[Photo]] = {"keep": [], "reject": [], "clear": []}
    for photo in photos:
        if action := actions.get((photo.photo_id, photo.part)):
            by_action[action].append(photo)
    # Clearing a photo also clears its prints from an earlier split, which no pattern can name.
    current_keys, corrections = {(photo.photo_id, photo.part) for photo in photos}, collection.corrections.load_all()
    former_prints = [
        replace(photo, part=part)
        for photo in by_action["clear"]
        for part in corrections.get(photo.photo_id, {})
        if (photo.photo_id, part) not in current_keys
    ]
    changes = {"reject": by_action["reject"], "keep": by_action["keep"], "": by_action["clear"] + former_prints}
    notices = [collection.set_review(items, review) for review, items in changes.items() if items]  # pyright: ignore[reportArgumentType]
    return by_action, " ".join(filter(None, notices))
