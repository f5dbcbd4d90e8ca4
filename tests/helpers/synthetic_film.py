"""Generated negatives, film strips, halftones, mounts and rescans of uint8 RGB photos."""

import cv2
import numpy as np
from PIL import Image

from albumen.models.training.aging import compress_jpeg, convert_to_gray, tone_gray


def generate_negative(photo, rng, *, is_color, rebate=None, dtype=np.uint8):
    """Return the scan and the slices of its picture area. The film curve is one of three families."""
    light = ((photo if is_color else convert_to_gray(photo)[..., None]) / np.float32(255)) ** 2.2
    fog = np.exp(rng.uniform(np.log(0.003), np.log(0.04)))
    match rng.integers(3):
        case 0:
            exposure = np.log10(1 + light / fog)
        case 1:
            exposure = np.log10(np.maximum(light, fog / 2) / (fog / 2))
        case _:
            exposure = 2.8 / (1 + np.exp(-1.5 * (np.log10(light + fog / 3) + rng.uniform(0.7, 1.2))))
            exposure -= exposure.min()
    picture = np.s_[:, :]
    holes = np.zeros(exposure.shape[:2], bool)
    if rng.random() < 0.5 if rebate is None else rebate:
        height, width = holes.shape
        top, left = round(height * 0.23), round(width * rng.uniform(0.02, 0.08))
        exposure = np.pad(exposure, ((top, top), (left, left), (0, 0)))
        picture, holes = np.s_[top:-top, left:-left], _draw_sprocket_holes(exposure.shape[:2], height)
    return _scan_film(exposure, holes, rng, dtype), picture


def generate_strip(photos, rng, *, is_color):
    """Return the scan of a strip of 35 mm negatives, alone or on a light table, and its frame count."""
    count, gap = int(rng.integers(2, 7)), int(rng.integers(6, 18))
    frames = [
        cv2.resize(photos[index], (270, 180), interpolation=cv2.INTER_AREA)
        for index in rng.integers(len(photos), size=count)
    ]
    frames = [frame if is_color else convert_to_gray(frame)[..., None] for frame in frames]
    frames = [np.log10(1 + (frame / np.float32(255)) ** 2.2 * rng.uniform(30, 200)) for frame in frames]
    exposure = np.hstack([np.pad(frame, ((41, 41), (gap // 2, gap // 2), (0, 0))) for frame in frames])
    holes = _draw_sprocket_holes(exposure.shape[:2], 180) & (rng.random() < 0.8)
    margin = int(rng.integers(20, 120)) * int(rng.integers(2))
    exposure, holes = (
        np.pad(exposure, ((margin,) * 2, (margin,) * 2, (0, 0))),
        np.pad(holes, margin, constant_values=True),
    )
    scan = _scan_film(exposure, holes, rng, np.uint8)
    matrix = cv2.getRotationMatrix2D((scan.shape[1] / 2, scan.shape[0] / 2), rng.uniform(-1.5, 1.5) * bool(margin), 1)
    scan = np.atleast_3d(cv2.warpAffine(scan, matrix, scan.shape[1::-1], borderMode=cv2.BORDER_REPLICATE))
    return np.ascontiguousarray(np.rot90(scan, rng.integers(2))), count


def _draw_sprocket_holes(shape, frame_height):
    y, x = (axis * 24 / frame_height for axis in np.ogrid[: shape[0], : shape[1]])
    return (np.abs(np.abs(y - y.mean()) - 14.1) < 1.4) & (x % 4.75 > 2.75)


def _scan_film(exposure, holes, rng, dtype):
    is_color = exposure.shape[2] == 3
    gamma, base = rng.uniform(0.45, 0.75 if is_color else 0.95), rng.uniform(0.08, 0.35)
    if is_color:
        gamma, base = gamma * rng.uniform(0.87, 1.15, 3), base + np.array([0, 0.35, 0.62]) * rng.uniform(0.5, 1.4, 3)
        base[2] = max(base[2], base[1] + 0.08)
        exposure = exposure + rng.uniform(0, 0.15) * (exposure.mean(axis=2, keepdims=True) - exposure)
    density = base + gamma * exposure + rng.normal(0, rng.uniform(0.003, 0.02), (*holes.shape, 1))
    density[holes] = 0
    return np.rint((10 ** (-density / 2.2)).clip(0, 1) * np.iinfo(dtype).max).astype(dtype)


def generate_halftone(gray, rng):
    """A 1-bit or grayscale scan of a dot screen, or a dithered scan."""
    kind = rng.integers(4)
    if kind == 0:
        return np.array(Image.fromarray(gray).convert("1"), np.uint8) * 255
    period, angle = rng.uniform(4, 10), np.radians(rng.choice((45, 45, 15, 0)) + rng.uniform(-2, 2))
    y, x = np.ogrid[: gray.shape[0], : gray.shape[1]]
    phase = (x + 1j * y) * np.exp(1j * angle) * 2 * np.pi / period
    dots = (gray > 127.5 + 63 * (np.cos(phase.real) + np.cos(phase.imag))).astype(np.uint8) * 255
    return (
        dots
        if kind == 1
        else compress_jpeg(cv2.GaussianBlur(30 + dots // 255 * 190, (0, 0), period * rng.uniform(0.1, 0.22)), 85)
    )


def generate_mounted_print(photo, rng):
    """Return a gray or toned print on a colored mount or beside a color target, and the slices of the print."""
    image = tone_gray(convert_to_gray(photo), *(rng.random() * rng.integers(2) * np.array([7, 19])))
    height, width = image.shape[:2]
    top, left, right = (round(side * rng.uniform(0.08, 0.2)) for side in (height, width, width))
    has_target = rng.random() < 0.5
    hsv = np.array([[[rng.uniform(0, 180), rng.uniform(90, 200), rng.uniform(90, 220)]]], np.uint8)
    color = (rng.choice((20, 128, 240)),) * 3 if has_target else cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0]
    scan = np.full((height + 2 * top, left + width + right + has_target * width // 3, 3), color, np.uint8)
    scan[top:-top, left : left + width] = image
    if has_target:
        patches = cv2.resize(
            rng.integers(20, 240, (6, 3, 3), np.uint8), (width // 4, height), interpolation=cv2.INTER_NEAREST
        )
        scan[top:-top, -width // 3 :][:, : width // 4] = patches
    return compress_jpeg(scan, 92), np.s_[top:-top, left : left + width]


def generate_rescan(gray, rng):
    """The same print at a lower resolution, with another crop or margin, skew, exposure and quarter turn."""
    if rng.random() < 0.3:
        gray = np.pad(gray, round(len(gray) * rng.uniform(0.03, 0.12)), constant_values=rng.choice((10, 245)))
    height, width = gray.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1.5, 1.5), rng.uniform(1, 1.06))
    matrix[:, 2] += rng.uniform(-0.02, 0.02, 2) * (width, height)
    moved, scale = cv2.warpAffine(gray, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE), rng.uniform(0.4, 0.8)
    small = cv2.resize(moved, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) / 255
    exposed = (
        rng.uniform(0, 30) + rng.uniform(180, 225) * small ** rng.uniform(0.7, 1.4) + rng.normal(0, 2, small.shape)
    )
    return compress_jpeg(
        np.ascontiguousarray(np.rot90(exposed.clip(0, 255).astype(np.uint8), rng.choice((0, 0, 1, 2, 3)))), 80
    )
