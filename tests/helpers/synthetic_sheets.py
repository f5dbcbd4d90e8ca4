"""Generated flatbed scans and album pages, with the true corners of every print on them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from albumen.models.training.aging import compress_jpeg, convert_to_gray, sample_smooth_noise, tone_gray

_ASPECTS = (1.0, 1.25, 1.33, 1.4, 1.5, 1.5)
_PAGE_COLORS = ((238, 228, 204), (232, 218, 165), (28, 27, 26), (120, 100, 80), (150, 155, 160), (246, 244, 238))
_LID_COLORS = ((244, 244, 248), (252, 252, 252), (232, 234, 236), (240, 240, 240), (14, 14, 16))


def compute_corners(center: np.ndarray, size: np.ndarray, degrees: float) -> np.ndarray:
    rotated = (np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * size / 2) @ (1, 1j) * np.exp(1j * np.radians(degrees))
    return center + np.column_stack([rotated.real, rotated.imag])


def render_print(photo: np.ndarray, size: np.ndarray, border: float, rng: Generator) -> np.ndarray:
    """A print of the photo: sometimes monochrome, sometimes with a sky that fades almost to paper white."""
    width, height = np.rint(size).astype(int).tolist()
    margin, paper = round(border * min(width, height)), rng.uniform(238, 253) - rng.random() * np.array([0, 3, 12])
    if rng.random() < 0.35:
        photo = tone_gray(convert_to_gray(photo), *(rng.random() * np.array([7, 19])))
    image = cv2.resize(photo, (width - 2 * margin, height - 2 * margin), interpolation=cv2.INTER_CUBIC)
    black = rng.uniform(5, 45)
    image = black + image.astype(np.float32) * ((paper - black) / 255).astype(np.float32)
    if rng.random() < 0.25:
        skyline = rng.uniform(0.2, 0.45) + 0.05 * sample_smooth_noise((1, image.shape[1]), 8, rng)
        sky = np.clip((skyline - np.linspace(0, 1, len(image))[:, None]) * 30, 0, 1)[..., None]
        image += sky * (paper - rng.uniform(2, 14) - image)
    return cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=paper.tolist())


def paste_print(sheet: np.ndarray, paper: np.ndarray, corners: np.ndarray, shadow: np.ndarray, depth: float) -> None:
    height, width = paper.shape[:2]
    left, top = np.maximum(corners.min(axis=0) - 8, 0).astype(int)
    right, bottom = (corners.max(axis=0) + 8).astype(int)
    region = sheet[top:bottom, left:right]
    frame = np.array([(0, 0), (width, 0), (width, height)], np.float32)
    matrix = cv2.getAffineTransform(frame - 0.5, (corners[:3] - (left, top) - 0.5).astype(np.float32))
    size, solid = region.shape[1::-1], np.ones((height, width), np.float32)
    cast = cv2.warpAffine(solid, matrix + np.column_stack([np.zeros((2, 2)), shadow]), size)
    region *= 1 - depth * cv2.GaussianBlur(cast, (0, 0), 1.3)[..., None]
    warped = cv2.warpAffine(paper, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    region += cv2.warpAffine(solid, matrix, size)[..., None] * (warped - region)


def _sample_positions(area: np.ndarray, crowded: bool, rng: Generator) -> list[np.ndarray]:
    """Some prints lie against a neighbour, and some against the rim of the area. Only crowded ones overlap."""
    expected_count, positions = int(rng.integers(3 if crowded else 1, 7)), []
    tilt, touching = (1, True) if crowded else (rng.choice((0.5, 3, 10, 45)), rng.random() < 0.3)
    typical = np.sqrt(area.prod() * (rng.uniform(0.25, 0.5) + 0.25 * crowded) / expected_count)
    size, degrees = np.zeros(2), 0.0
    for _ in range(300):
        if touching and positions and rng.random() < 0.7:
            step = np.eye(2)[axis := rng.integers(2)] * rng.choice((-1, 1)) * (size + rng.uniform(0.1, 1.5))
            step *= 1 - 0.2 * rng.random() ** 2 if crowded else 1
            step[1 - axis] = rng.uniform(-0.4, 0.4) * size[1 - axis] * (rng.random() < 0.7)
            shift = complex(*step) * np.exp(1j * np.radians(degrees))
            new_size, new_degrees, center = (
                size,
                degrees,
                positions[-1].mean(axis=0) + np.array([shift.real, shift.imag]),
            )
        else:
            new_size = typical * rng.uniform(0.85, 1.15) * rng.choice(_ASPECTS) ** rng.permutation([0.5, -0.5])
            new_degrees, center = rng.uniform(-tilt, tilt), rng.random(2) * area
            if tilt < 1 and rng.random() < 0.1:
                new_degrees, center[0] = 0.0, new_size[0] / 2
        corners = compute_corners(center, new_size, new_degrees)
        overlap = sum(cv2.intersectConvexConvex(corners.astype("f"), other.astype("f"))[0] for other in positions)
        if (corners > -0.01).all() and (corners <= area).all() and overlap <= 0.2 * crowded * new_size.prod():
            positions.append(corners)
            size, degrees = new_size, new_degrees
        if len(positions) == expected_count:
            break
    return positions


def _render_page(area: np.ndarray, rng: Generator) -> np.ndarray:
    """Rough paper, or a self-adhesive page with its stripes or dots of glue and its browned edges."""
    width, height = area.astype(int).tolist()
    texture = cv2.blur(rng.standard_normal((height, width), np.float32), (2, 2)) * rng.uniform(0, 10)
    stain = np.zeros_like(texture)
    if rng.random() < 0.4:
        y, x = np.ogrid[:height, :width]
        pitch = rng.uniform(0.6, 1.4)
        stain += rng.uniform(2, 10) * np.sin(pitch * y) * np.cos(pitch * x * rng.integers(2))
        inset = np.minimum(np.minimum(x, width - x), np.minimum(y, height - y))
        stain += rng.uniform(0, 45) * np.exp(-inset / rng.uniform(8, 30))
    shade = _PAGE_COLORS[rng.integers(len(_PAGE_COLORS))] + rng.normal(0, 2, 3)
    return (texture[..., None] + shade * (1 - stain[..., None] * (0.3, 0.55, 1.2) / 255)).astype(np.float32)


def _add_glare(sheet: np.ndarray, rng: Generator) -> None:
    """The streaks that a wrinkled plastic cover throws."""
    streaks, size = np.zeros(sheet.shape[:2], np.uint8), np.array(sheet.shape[1::-1])
    center, heading = rng.random(2) * size, rng.integers(2) * np.pi / 2
    for _ in range(rng.integers(4, 50)):
        angles = heading + rng.normal(0, 0.1) + rng.normal(0, 0.005) * np.arange(rng.integers(20, 150))
        path = center + rng.normal(0, 0.12, 2) * size + 2 * np.column_stack([np.cos(angles), np.sin(angles)]).cumsum(0)
        cv2.polylines(streaks, [path.astype(np.int32)], False, rng.uniform(60, 220), int(rng.integers(1, 6)))
    sheet += (cv2.GaussianBlur(streaks, (0, 0), 1.2) / np.float32(255))[..., None] * (255 - sheet)


def generate_sheet(
    photos: Sequence[np.ndarray], rng: Generator, height: int = 1000, crowded: bool = False
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A uint8 RGB scan, and each face-up print's (4, 2) corners as shares of its width and height.

    A `crowded` sheet is an album page whose prints overlap, often under a cover that glares.
    """
    size = np.array([round(height * rng.choice((0.71, 0.77, 1.3))), height])
    sheet = np.empty((size[1], size[0], 3), np.float32)
    sheet[:] = _LID_COLORS[rng.integers(len(_LID_COLORS))]
    shadow, depth = rng.uniform(-1.5, 1.5, 2), rng.uniform(0.04, 0.3)
    origin, area = np.zeros(2), size.astype(float)
    if album := rng.random() < 0.45 or crowded:
        area = size * rng.uniform(0.8, 1.0, 2)
        origin = (size - area) * rng.choice((0, 0.5))
        paste_print(
            sheet, _render_page(area, rng), compute_corners(origin + area / 2, area, rng.normal(0, 0.3)), shadow, depth
        )
        origin, area = origin + 0.03 * area, 0.94 * area
    if rng.random() < 0.3:
        sheet[: height // 100, rng.integers(size[0] // 2) :] = 15
    positions = [corners + origin for corners in _sample_positions(area, crowded, rng)]
    if rng.random() < 0.4:
        ink = (230,) * 3 if sheet[height // 2, size[0] // 2].mean() < 100 else (40, 40, 90)
        writing = np.zeros(sheet.shape[:2], np.uint8)
        for corners in positions:
            x, y = corners[:, 0].min(), corners[:, 1].max() + height / 40
            cv2.putText(writing, "Summer 1953", (int(x), int(y)), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, height / 1500, 255)
        sheet[writing > 100] = ink
    border = rng.uniform(0.03, 0.08) * (rng.random() < 0.45)
    if len(positions) > 1 and not album and rng.random() < 0.15:
        back = np.full((200, 300, 3), (246, 245, 238), np.float32)
        back[90:100, 40:120:4] = (120, 140, 220)
        paste_print(sheet, back, positions.pop(), shadow, depth)
    for corners in positions:
        sides = np.hypot(*(corners[1:3] - corners[:2]).T)
        paste_print(
            sheet, render_print(photos[int(rng.integers(len(photos)))], sides, border, rng), corners, shadow, depth
        )
    if album and rng.random() < (0.6 if crowded else 0.25):
        _add_glare(sheet, rng)
    light = 1 + rng.uniform(0, 0.015) * sample_smooth_noise(sheet.shape, 3, rng)
    noise = rng.uniform(0.3, 2) * rng.standard_normal(light.shape, np.float32) + rng.normal(0, 0.4, size[0])
    sheet = cv2.GaussianBlur(sheet, (0, 0), 0.6) * light[..., None] + noise.astype(np.float32)[..., None]
    scan = compress_jpeg(np.clip(sheet + 0.5, 0, 255).astype(np.uint8), int(rng.integers(78, 96)))
    return scan, [corners / size for corners in positions]


def measure_outline_errors(actual: np.ndarray, expected: np.ndarray, shape: tuple[int, ...]) -> tuple[float, float]:
    """The worst corner's distance as a share of the sheet's longer side, and the error of angle in degrees."""
    actual, expected = (corners * shape[1::-1] @ (1, 1j) for corners in (actual, expected))
    distance = min(np.abs(np.roll(actual, turn) - expected).max() for turn in range(4))
    angle = np.angle(((actual[1] - actual[0]) / (expected[1] - expected[0])) ** 4, deg=True) / 4
    return float(distance / max(shape[:2])), float(abs(angle))


def _render_table(shape, rng):
    """Wood grain, a woven cloth or a plain surface."""
    color = rng.uniform(30, 215) * rng.uniform((0.9, 0.7, 0.45), (1.15, 1, 1.1))
    cell_counts = [(rng.integers(3, 12), rng.integers(60, 300)), (400, 400), (4, 4)][kind := rng.integers(3)]
    texture = cv2.resize(
        rng.standard_normal(rng.permutation(cell_counts), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC
    )
    return (color * (1 + texture[..., None] * rng.uniform(0.02, 0.12 if kind < 2 else 0.03))).astype(np.float32)


def generate_snap(photos, rng, *, is_page=False):
    """A phone's photo of a print or an album page on a table, in uneven light.

    Returns uint8 RGB, and for each print its normalized (4, 2) corners and its pixels.
    """
    size, plane_center = np.array(rng.permutation([1200, 900])), np.array([900, 900])
    plane, shadow, border = (
        _render_table((1800, 1800), rng),
        rng.uniform(-2, 2, 2),
        rng.uniform(0.03, 0.07) * rng.integers(2),
    )
    extent = np.sort([1, 1.3 if is_page else rng.choice(_ASPECTS)])[:: 1 if size[0] < size[1] else -1]
    extent = extent * (size / extent).min() * rng.uniform(0.6, 0.85)
    positions = [compute_corners(plane_center, extent, 0)]
    if is_page:
        paste_print(plane, _render_page(extent, rng), positions[0], shadow, 0.25)
        positions = [corners + plane_center - 0.45 * extent for corners in _sample_positions(0.9 * extent, False, rng)]
    prints = [
        render_print(photos[rng.integers(len(photos))], np.hypot(*(corners[1:3] - corners[:2]).T), border, rng)
        for corners in positions
    ]
    for corners, pixels in zip(positions, prints, strict=True):
        paste_print(plane, pixels, corners, shadow, rng.uniform(0.1, 0.4))
    while True:
        focal_length, azimuth = rng.uniform(0.65, 1.3) * 1200, rng.uniform(0, 2 * np.pi)
        tilt = cv2.Rodrigues(np.radians(rng.uniform(6, 35)) * np.array([np.cos(azimuth), np.sin(azimuth), 0]))[0]
        rotation = tilt @ cv2.Rodrigues(np.array([0, 0, rng.uniform(-0.25, 0.25)]))[0]
        translation = (*rng.uniform(-60, 60, 2), focal_length) - rotation[:, :2] @ plane_center
        camera = np.array([[focal_length, 0, size[0] / 2], [0, focal_length, size[1] / 2], [0, 0, 1]])
        homography = camera @ np.column_stack([rotation[:, :2], translation])
        outer, *outlines = (
            cv2.perspectiveTransform(np.array([compute_corners(plane_center, extent, 0), *positions]), homography)
            / size
        )
        if np.abs(outer - 0.5).max() < 0.485:
            break
    snap = cv2.warpPerspective(plane, homography, tuple(size), borderMode=cv2.BORDER_REFLECT)
    y, x = np.ogrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j]
    light = 1 + rng.uniform(-0.16, 0.16) * x + rng.uniform(-0.16, 0.16) * y - rng.uniform(0, 0.12) * (x * x + y * y)
    snap = cv2.GaussianBlur(snap, (0, 0), rng.uniform(0.5, 1.2)) * (light / light.max())[..., None]
    snap += rng.normal(0, rng.uniform(1, 4), (*light.shape, 1))
    return compress_jpeg(snap.clip(0, 255).astype(np.uint8), 88), list(zip(outlines, prints, strict=True))
