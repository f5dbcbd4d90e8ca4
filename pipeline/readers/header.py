"""What a file's header says before any pixels are decoded."""

from dataclasses import dataclass

from ..errors import PhotoError

MAX_PAGE_COUNT = 10_000
METADATA_MEMORY_FACTOR = 25
"""The peak memory for parsing and rewriting metadata, as a multiple of its stored size."""


@dataclass(frozen=True)
class PageHeader:
    """The dimensions are those of the stored pixels, before any orientation is applied."""

    width: int
    height: int
    channel_count: int
    sample_bytes: int
    memory_factor: float
    """The peak memory for decoding and orienting the page, as a multiple of `byte_count`."""

    @property
    def pixel_count(self) -> int:
        return self.width * self.height

    @property
    def byte_count(self) -> int:
        return self.pixel_count * self.channel_count * self.sample_bytes


@dataclass(frozen=True)
class ImageHeader:
    format: str
    pages: list[PageHeader]
    stored_metadata_bytes: int = 0

    @property
    def metadata_bytes(self) -> int:
        """The memory to reserve for the metadata."""
        return METADATA_MEMORY_FACTOR * self.stored_metadata_bytes


def check_page_count(page_count: int) -> None:
    if page_count > MAX_PAGE_COUNT:
        raise PhotoError(f"It has more than the limit of {MAX_PAGE_COUNT:,} pages. Split it into several files.")


def select_reduction(page: PageHeader, max_side: int | None, max_factor: int) -> int:
    """Return the largest power of two up to `max_factor` that leaves the longer side at least `max_side`."""
    ratio = max(page.width, page.height) // max_side if max_side else 1
    return min(max_factor, 1 << max(ratio, 1).bit_length() - 1)
