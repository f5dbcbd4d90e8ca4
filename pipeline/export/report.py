"""One self-contained HTML page about an output directory, for signing a run off."""

import base64
import hashlib
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ...control import limits
from ...control.durability import write_file_atomically
from ..errors import CannotStart, PhotoError
from ..filesystem import hash_file
from ..jobs.collection import Collection
from ..photo import STATE_FLAG_DESCRIPTIONS, Photo
from ..processing.corrections import NO_CORRECTIONS
from ..processing.display import load_thumbnail
from ..stages.registry import FLAG_DESCRIPTIONS
from ..verify import verify
from .context import get_export_time, translate_read_errors
from .templates import render_template

THUMBNAIL_SIDE = 360
MAX_LISTED_COUNT = 200
"""Per cause or flag. The manifest has them all."""
MAX_SAMPLE_SIZE = 1000
_SIGNATURE = b'<meta name="generator" content="Albumen report'


class SampleItem(NamedTuple):
    photo: Photo
    thumbnail: str
    """Base64 of a JPEG."""
    problem: str


def write_report(
    output: Path | str,
    destination: Path | str,
    *,
    sample_size: int = 48,
    check_fixity: bool = False,
    report: Callable[[int, int], None] = lambda done, total: None,
) -> Path:
    """Write the page and return its path. The sample is always rehashed; `check_fixity` runs `verify` as well."""
    collection, path = Collection(output), Path(destination).absolute()
    if not 0 <= sample_size <= MAX_SAMPLE_SIZE:
        raise CannotStart(f"The sample size must be from 0 to {MAX_SAMPLE_SIZE:,}, not {sample_size}.")
    check_report_path(path)
    collection.reconcile()
    photos, corrections = list(collection.photos(waiting=True)), collection.corrections.load_all()
    reviews = [corrections.get(photo.photo_id, {}).get(photo.part, NO_CORRECTIONS).review for photo in photos]
    candidates = [
        p for p, review in zip(photos, reviews, strict=True) if p.restored and not p.outlines and review != "reject"
    ]
    # Ordering by a hash gives a uniform sample that is the same each time for the same results.
    candidates.sort(key=lambda photo: hashlib.sha256(str(photo.restored and photo.restored.sha256).encode()).digest())
    with ThreadPoolExecutor(min(limits.get_core_count(), 4)) as pool:
        sample = list(pool.map(_create_sample_item, sorted(candidates[:sample_size], key=lambda photo: photo.source)))
    recipe, sources = collection.get_last_recipe(), {photo.photo_id: photo for photo in photos}.values()
    page = render_template(
        "report.html",
        title=collection.output.name,
        time=get_export_time().isoformat(" ", "minutes"),
        is_unfinished=collection.has_unfinished_job(),
        source_count=len(sources),
        statuses=Counter(photo.status for photo in photos),
        reviews=Counter(reviews),
        colorized_count=sum(bool(photo.colorizer) for photo in photos),
        settings=recipe.model_dump(mode="json", exclude_defaults=True) if recipe else {},
        failures=_group_photos((_generalize_message(p), p) for p in photos if p.status == "failed"),
        skips=_group_photos((_generalize_message(p), p) for p in photos if p.status == "skipped"),
        flags=_group_photos((flag, photo) for photo in photos for flag in photo.flags),
        flag_descriptions=FLAG_DESCRIPTIONS | STATE_FLAG_DESCRIPTIONS,
        delivered_checksums=Counter(photo.fixity for photo in sources if photo.restored),
        verification=verify(collection.output, report=report) if check_fixity else None,
        sample=sample,
        candidate_count=len(candidates),
        max_listed_count=MAX_LISTED_COUNT,
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file_atomically(path, page)
    except OSError as error:
        raise CannotStart(f"{path} cannot be written: {error.strerror}.") from error
    return path


def check_report_path(path: Path) -> None:
    """Raise `CannotStart` if `path` exists and is not an earlier report."""
    try:
        with path.open("rb") as file:
            if _SIGNATURE in file.read(1024):
                return
    except FileNotFoundError:
        return
    except OSError:
        pass
    raise CannotStart(f"{path} already exists, and is not an earlier report. Choose a new name.")


def _generalize_message(photo: Photo) -> str:
    """Return the message without the names, hashes and numbers that vary between photos with the same cause."""
    message = re.split(r": |\. ", photo.message.replace(photo.source, "…"), maxsplit=1)[0]
    return re.sub(r"\S+\.(md5|sha\d+)\b|\b\d[\d,.]*\b", "…", message).rstrip(".") or "No cause was recorded"


def _group_photos(pairs: Iterable[tuple[str, Photo]]) -> list[tuple[str, list[Photo]]]:
    """Return the largest group first."""
    groups = defaultdict(list)
    for name, photo in pairs:
        groups[name].append(photo)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def _create_sample_item(photo: Photo) -> SampleItem:
    assert photo.restored and photo.output_path
    try:
        with translate_read_errors():
            if hash_file(photo.output_path) != photo.restored.sha256:
                raise PhotoError("It has changed since Albumen wrote it.")
            image = Image.fromarray(load_thumbnail(photo.output_path, THUMBNAIL_SIDE)[..., :3])
    except PhotoError as error:
        return SampleItem(photo, "", str(error))
    image.save(buffer := io.BytesIO(), "JPEG", quality=82)
    return SampleItem(photo, base64.b64encode(buffer.getvalue()).decode(), "")
