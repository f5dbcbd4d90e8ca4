"""Transform face regions (MWG, ACDSee, Microsoft and IPTC) along with the pixels."""

import contextlib
import re
from collections import defaultdict
from typing import Any

import numpy as np

from . import exiv

ORIENTATION_MATRICES = {
    orientation: np.array([*rows, (0, 0, 1)], float)
    for orientation, rows in {
        1: ((1, 0, 0), (0, 1, 0)),
        2: ((-1, 0, 1), (0, 1, 0)),
        3: ((-1, 0, 1), (0, -1, 1)),
        4: ((1, 0, 0), (0, -1, 1)),
        5: ((0, 1, 0), (1, 0, 0)),
        6: ((0, -1, 1), (1, 0, 0)),
        7: ((0, -1, 1), (-1, 0, 1)),
        8: ((0, 1, 0), (-1, 0, 1)),
    }.items()
}
"""By EXIF orientation: from normalized stored coordinates to upright ones."""
_COORDINATE_KEY = re.compile(
    r"(?P<array>Xmp\.[^\[]*(rs:RegionList|MPRI:Regions|iptcExt\.ImageRegion))\[(?P<index>\d+)\]/"
    r"(?P<area>[^/]*/)?([\w-]*stArea:|\w+:rb|MPReg:)(?P<name>[xywhXYWH]|Rectangle)"
)
_DIMENSION_KEY = re.compile(r"Xmp\..*rs:AppliedToDimensions/[\w-]+:([wh])")


def compose_orientations(first: int, second: int) -> int:
    product = ORIENTATION_MATRICES[second] @ ORIENTATION_MATRICES[first]
    return next(orientation for orientation, matrix in ORIENTATION_MATRICES.items() if (matrix == product).all())


def invert_orientation(orientation: int) -> int:
    return {6: 8, 8: 6}.get(orientation, orientation)


def transform_regions(container: exiv.Container, matrix: np.ndarray) -> None:
    """Apply the 3 x 3 `matrix` to normalized coordinates. Drop regions that are invalid or centered outside 0..1."""
    exiv.erase_keys(container, re.compile(r"(Exif\.Photo|Xmp\.exif)\.Subject(Area|Location)").match)
    areas = defaultdict[tuple[str, int, str], dict[str, Any]](dict)
    for datum in container.xmpData():
        if match := _COORDINATE_KEY.fullmatch(datum.key()):
            areas[match["array"], int(match["index"]), match["area"]][match["name"]] = datum
    kept_indexes = {array_key: set[int]() for array_key, _, _ in areas}
    for (array_key, index, _), fields in areas.items():
        with contextlib.suppress(ValueError):
            _transform_area(fields, matrix)
            kept_indexes[array_key].add(index)
    for array_key, indexes in kept_indexes.items():
        if indexes:
            exiv.filter_array(container, array_key, indexes)
        else:
            property_key = exiv.get_property_key(array_key)
            exiv.erase_keys(container, lambda key, erased=property_key: exiv.get_property_key(key) == erased)


def _transform_area(fields: dict[str, Any], matrix: np.ndarray) -> None:
    """MWG and ACDSee give an area's center; Microsoft and IPTC give its top left corner."""
    texts = {name.lower(): datum.toString() for name, datum in fields.items()}
    texts = texts["rectangle"].split(",") if "rectangle" in texts else [texts.get(name, "0") for name in "xywh"]
    position, size = np.array(texts, float).reshape(2, 2)
    if not (np.abs([position, size]) <= 2).all():
        raise ValueError("the coordinates are not normalized")
    anchor = 0.5 if "x" in fields else 0
    corners = position + size * (np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) - anchor)
    projected = np.column_stack([corners, np.ones(4)]) @ matrix.T
    corners = projected[:, :2] / projected[:, 2:]
    if not (np.abs(corners.mean(0) - 0.5) <= 0.5).all():
        raise ValueError("the center is outside the image")
    start, end = corners.min(0).clip(0, 1), corners.max(0).clip(0, 1)
    values = [f"{round(value, 6):g}" for value in (*(start + anchor * (end - start)), *(end - start))]
    for name, datum in fields.items():
        datum.setValue(", ".join(values) if name == "Rectangle" else values["xywh".index(name.lower())])


def set_region_dimensions(container: exiv.Container, width: int, height: int) -> None:
    for datum in container.xmpData():
        if match := _DIMENSION_KEY.fullmatch(datum.key()):
            datum.setValue(str(width if match[1] == "w" else height))
