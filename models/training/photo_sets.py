"""Load named sets of training photos, each with its mask where it has one."""

import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from .loop import DEVICE

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".webp")
HELD_OUT_INTERVAL = 32


@dataclass(frozen=True)
class Photo:
    name: str
    rgb: np.ndarray
    """(H, W, 3) uint8 sRGB."""
    mask: np.ndarray | None
    """(H, W) uint8, 255 on the subject."""


def load_photos(
    data_directory: Path, set_names: Sequence[str], *, held_out: bool = False, limit: int | None = None
) -> list[Photo]:
    """Decode the training photos of each set, or its held-out photos, up to `limit` for each set.

    A set is the directory `NAME` or the archives `NAME-*.zip`. `STEM.png` is the mask of the photo with that stem.
    """
    photos: list[Photo] = []
    with ThreadPoolExecutor() as pool:
        for set_name in set_names:
            roots = [zipfile.Path(path) for path in sorted(data_directory.glob(f"{set_name}-*.zip"))]
            paths = (
                path
                for root in roots or [data_directory / set_name]
                for path in sorted(root.iterdir(), key=str)
                if path.suffix.lower() in PHOTO_SUFFIXES
                and (zlib.crc32(path.stem.encode()) % HELD_OUT_INTERVAL == 0) == held_out
            )
            photos += pool.map(_decode_photo, map(_read_files, islice(paths, limit)))
    return photos


def _read_files(path: Path | zipfile.Path) -> tuple[str, bytes, bytes]:
    mask_path = path.parent / f"{path.stem}.png"  # pyright: ignore[reportOperatorIssue]
    return path.stem, path.read_bytes(), mask_path.read_bytes() if mask_path.exists() else b""


def _decode_photo(files: tuple[str, bytes, bytes]) -> Photo:
    name, photo_bytes, mask_bytes = files
    rgb = cv2.imdecode(np.frombuffer(photo_bytes, np.uint8), cv2.IMREAD_COLOR_RGB)
    if rgb is None:
        raise ValueError(f"The photo {name} cannot be decoded.")
    mask = cv2.imdecode(np.frombuffer(mask_bytes, np.uint8), cv2.IMREAD_GRAYSCALE) if mask_bytes else None
    return Photo(name, rgb, None if mask is None else cv2.resize(mask, (rgb.shape[1], rgb.shape[0])))


def stack_photos(photos: Sequence[Photo], side: int) -> tuple[Tensor, Tensor]:
    """Return `(N, 3 or 4, side, side)` uint8 squares on `DEVICE`, and each photo's width / height.

    The fourth channel is the mask, and is present when every photo has one.
    """
    has_masks = all(photo.mask is not None for photo in photos)
    squares = np.empty((len(photos), side, side, 3 + has_masks), np.uint8)

    def resize_photo(index: int) -> None:
        photo = photos[index]
        pixels = np.dstack([photo.rgb, photo.mask]) if has_masks and photo.mask is not None else photo.rgb
        interpolation = cv2.INTER_AREA if min(pixels.shape[:2]) > side else cv2.INTER_CUBIC
        squares[index] = cv2.resize(pixels, (side, side), interpolation=interpolation)

    with ThreadPoolExecutor() as pool:
        list(pool.map(resize_photo, range(len(photos))))
    aspect_ratios = [photo.rgb.shape[1] / photo.rgb.shape[0] for photo in photos]
    return torch.from_numpy(squares).to(DEVICE).permute(0, 3, 1, 2), torch.tensor(aspect_ratios, device=DEVICE)
