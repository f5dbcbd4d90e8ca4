"""Measure the alpha error of cut-outs on composites with a known alpha.

cutout_quality.py create MASKED_PHOTOS BACKGROUNDS WORK    writes WORK/photos and WORK/alpha
cutout_quality.py score WORK RESULTS...                    scores the RGBA files that any tool made of WORK/photos
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from composites import add_strands, compose_photo, measure_edge_error

PHOTO_COUNT = 16
LONG_SIDE = 1200
STRAND_SETTINGS = {"plain": (0, 0, 0), "hair": (250, 70, 1.1), "fur": (6000, 36, 0.3)}
"""The strand count, length and lean of each kind of composite."""


def create_composites(subject_directory, background_directory, work_directory):
    generator, background_paths = np.random.default_rng(0), sorted(background_directory.iterdir())
    for name in ("photos", "alpha"):
        (work_directory / name).mkdir(parents=True, exist_ok=True)
    for index, mask_path in enumerate(sorted(subject_directory.glob("*.png"))[:PHOTO_COUNT]):
        photo, mask = cv2.imread(mask_path.with_suffix(".webp")), cv2.imread(mask_path, cv2.IMREAD_GRAYSCALE)
        # The subject's colors are extended over its old background, so that none of that remains in the strands.
        outside = cv2.dilate(255 - mask, np.ones((5, 5)))
        photo = cv2.inpaint(photo, (outside > 127).astype(np.uint8), 3, cv2.INPAINT_TELEA)
        size = [round(side * LONG_SIDE / max(mask.shape)) for side in mask.shape[::-1]]
        background = cv2.imread(background_paths[index])
        photo, background, mask = (
            cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) for image in (photo, background, mask)
        )
        background = cv2.GaussianBlur(background, (0, 0), 1 + 3 * (index % 4))
        for kind, (count, length, lean) in STRAND_SETTINGS.items():
            alpha = cv2.GaussianBlur(add_strands(mask, count, length, generator, lean=lean), (0, 0), 0.6)
            gray = cv2.cvtColor(compose_photo(photo, background, alpha, 3, generator), cv2.COLOR_BGR2GRAY)
            cv2.imwrite(work_directory / "photos" / f"{kind}-{index:02}.png", gray)
            cv2.imwrite(work_directory / "alpha" / f"{kind}-{index:02}.png", (alpha * 255).round().astype(np.uint8))


def score_results(work_directory, *result_directories):
    for directory in result_directories:
        for kind in STRAND_SETTINGS:
            errors = []
            for path in sorted((work_directory / "alpha").glob(f"{kind}-*")):
                images = (cv2.imread(result, cv2.IMREAD_UNCHANGED) for result in directory.rglob(f"{path.stem}*.png"))
                actual = next(image[..., 3] for image in images if image.shape[2:] == (4,))
                errors.append(measure_edge_error(actual / 255, cv2.imread(path, cv2.IMREAD_GRAYSCALE) / 255))
            print(f"{directory.name} {kind}: mean {np.mean(errors):.3f}, median {np.median(errors):.3f}")


if __name__ == "__main__":
    {"create": create_composites, "score": score_results}[sys.argv[1]](*map(Path, sys.argv[2:]))
