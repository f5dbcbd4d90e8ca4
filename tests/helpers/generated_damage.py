"""Damage for tests and benchmarks. It shares no code with the generators that the networks are trained on."""

import cv2
import numpy as np


def convert_to_lab(pixels):
    rgb = np.broadcast_to(pixels, (*pixels.shape[:2], 3)) / np.float32(np.iinfo(pixels.dtype).max)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)


def measure_delta_e(first, second):
    return np.linalg.norm(convert_to_lab(first) - convert_to_lab(second), axis=2).mean()


def measure_squared_error(first, second):
    return np.square(convert_to_lab(first) - convert_to_lab(second))[..., 0].sum(dtype=float)


def blend_coverage(pixels, coverage, color):
    alpha = cv2.GaussianBlur(coverage, (0, 0), 0.6)[..., None] / 255
    return np.rint(pixels + alpha * (np.array(color) - pixels.astype(float))).astype(np.uint8)


def generate_random_walk(random, start, step_count, step_length, turn_deviation):
    angles = random.uniform(0, 2 * np.pi) + random.normal(0, turn_deviation, step_count).cumsum()
    return (start + step_length * np.column_stack([np.cos(angles), np.sin(angles)]).cumsum(axis=0)).astype(np.int32)


def add_dust(pixels, tone, seed=1):
    """Return `pixels` with specks and hairs, and their uint8 coverage."""
    random, coverage = np.random.default_rng(seed), np.zeros(pixels.shape[:2], np.uint8)
    size = np.array(coverage.shape[::-1])
    for center in random.uniform(0.03, 0.97, (60, 2)) * size:
        cv2.circle(coverage, center.astype(int).tolist(), int(random.integers(1, 3)), 255, -1)
    for start in random.uniform(0.25, 0.75, (6, 2)) * size:
        cv2.polylines(coverage, [generate_random_walk(random, start, 18, 4, 0.3)], False, 255, 1, cv2.LINE_AA)
    return blend_coverage(pixels, coverage, tone), coverage


def fade_dyes(pixels, seed=0):
    """Fade dyes that absorb in their neighbors' bands, fastest where they are thin, under a stain and flare."""
    random, rgb = np.random.default_rng(seed), pixels / np.float32(255)
    absorption = np.array([(0.86, 0.1, 0.04), (0.12, 0.76, 0.12), (0.01, 0.09, 0.9)]).T
    light = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    dyes = -np.log10(light * 0.995 + 0.005) @ np.linalg.inv(absorption)
    thinness, worst_dye = np.exp(-np.maximum(dyes, 0)), np.eye(3)[random.choice(3, p=(0.55, 0.25, 0.2))]
    losses = random.uniform(0.2, 0.6) * np.maximum(worst_dye, random.uniform(0.15, 0.8, 3))
    stain = random.uniform(0.03, 0.2) * thinness[..., 1:2] ** 0.5 * np.array([0.1, 0.35, 1])
    flare = random.uniform(0, 0.02)
    light = np.clip(
        flare + (1 - flare) * 10 ** -(dyes * (1 - losses * (0.85 + 0.5 * thinness)) @ absorption + stain), 0, 1
    )
    return np.rint(255 * np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)).astype(
        np.uint8
    )


def degrade_resolution(pixels, factor, seed=0):
    """Return a soft, grainy JPEG that is `factor` times smaller."""
    random = np.random.default_rng(seed)
    soft = cv2.GaussianBlur(pixels, (0, 0), factor * random.uniform(0.4, 0.9))
    small = np.atleast_3d(cv2.resize(soft, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))
    grainy = np.clip(small + random.normal(0.5, random.uniform(3, 8), (*small.shape[:2], 1)), 0, 255).astype(np.uint8)
    encoded = cv2.imencode(".jpg", grainy[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(60, 90))))[1]
    return np.ascontiguousarray(np.atleast_3d(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))[..., ::-1])
