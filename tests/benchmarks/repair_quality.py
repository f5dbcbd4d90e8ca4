"""Print the repair figures of docs/repair.md: `PYTHONPATH=tests/helpers python tests/benchmarks/repair_quality.py`."""

import argparse
import functools
import time
from pathlib import Path

import cv2
import numpy as np
from generated_damage import (
    degrade_resolution,
    fade_dyes,
    measure_delta_e,
    measure_squared_error,
)

from albumen.models.loading import load_cpu_network
from albumen.pipeline.geometry import Stroke
from albumen.pipeline.imaging.dust import remove_dust
from albumen.pipeline.imaging.enlargement import enlarge_pixels
from albumen.pipeline.imaging.fade import correct_fading
from albumen.pipeline.imaging.heal import heal_strokes
from albumen.pipeline.readers.reading import read_image


def estimate_fading(colors):
    network = load_cpu_network("fade")
    return network.run_batch([network.prepare_input(colors)])[0]


REPAIRS = {
    "fade": lambda pixels: correct_fading(pixels, 1, False, estimate_fading),
    "toned fade": lambda pixels: correct_fading(pixels, 1, True, estimate_fading),
    "dust": lambda pixels: remove_dust(pixels, 1, load_cpu_network("dust").run_tiles),
    "heal": lambda pixels: heal_strokes(pixels, [Stroke(points=[(0.1, 0.2), (0.5, 0.45), (0.9, 0.5)], radius=0.004)]),
}


def repair_copy(name, pixels):
    REPAIRS[name](result := pixels.copy())
    return result


@functools.cache
def load_validation_photos(data_directory):
    paths = sorted((data_directory / "colour/val").rglob("*"))
    return [read_image(path).pixels for path in paths if path.suffix in (".jpg", ".webp")]


def measure_fade(data_directory):
    photos = [photo for photo in load_validation_photos(data_directory) if np.ptp(photo[::8, ::8], axis=2).mean() > 4]
    errors = []
    for seed, photo in enumerate(photos):
        faded = fade_dyes(photo, seed)
        versions = faded, repair_copy("fade", faded), repair_copy("fade", photo)
        errors.append([measure_delta_e(photo[::3, ::3], version[::3, ::3]) for version in versions])
    before, after, unfaded = np.transpose(errors)
    print(
        f"{len(photos)} faded photos: {1 - after.sum() / before.sum():.1%} of ΔE removed, {sum(after > before)} worse"
    )
    print(f"unfaded: mean ΔE {unfaded.mean():.2f}, {sum(unfaded > 4)} over 4, worst {unfaded.max():.1f}")


def measure_dust(data_directory):
    for path in sorted((data_directory / "damage").glob("*-damaged.jpg")):
        damaged, retouched = (
            read_image(path.with_name(path.name.replace("damaged", kind))).pixels for kind in ("damaged", "retouched")
        )
        before, after = (measure_squared_error(each, retouched) for each in (damaged, repair_copy("dust", damaged)))
        print(f"{path.name}: {after / before:.3f} of the squared lightness error left")
    shares = [
        (repair_copy("dust", photo) != photo).any(axis=2).mean() for photo in load_validation_photos(data_directory)
    ]
    print(f"{len(shares)} clean photos: {np.mean(shares):.4%} of pixels changed, worst {max(shares):.2%}")


def measure_enlarge(data_directory):
    photos = [
        photo[: len(photo) // 4 * 4, : photo.shape[1] // 4 * 4] for photo in load_validation_photos(data_directory)
    ]
    for factor in (1, 2, 4):
        run_tiles, gains, seconds, megapixels = load_cpu_network(f"enlarge-{factor}").run_tiles, [], 0, 0
        for seed, photo in enumerate(map(np.ascontiguousarray, photos[::4])):
            source, start = degrade_resolution(photo, factor, seed), time.process_time()
            enlarged = enlarge_pixels(source, factor, run_tiles)
            seconds, megapixels = seconds + time.process_time() - start, megapixels + source[..., 0].size / 1e6
            lanczos = cv2.resize(source, photo.shape[1::-1], interpolation=cv2.INTER_LANCZOS4)
            gains.append(cv2.PSNR(enlarged, photo) - cv2.PSNR(np.atleast_3d(lanczos), photo))
        print(
            f"{factor}×: {np.mean(gains):+.2f} dB over Lanczos, {seconds / megapixels:.2f} CPU s per source megapixel"
        )


def measure_speed(data_directory):
    """Print each repair's CPU time at 24 MP."""
    names = {"fade": "documerica-dockside", "toned fade": "shoe-shop-1890s"}
    for name, repair in REPAIRS.items():
        small = cv2.imread(data_directory / f"old/{names.get(name, 'couple-1855')}.jpg", cv2.IMREAD_COLOR_RGB)
        scan = cv2.resize(small, (6000, 4000))
        repair(small)
        for pixels in (scan.copy(), scan * np.uint16(257)):
            start = time.process_time()
            repair(pixels)
            print(f"{name}, {pixels.dtype}: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    functions = measure_dust, measure_fade, measure_enlarge, measure_speed
    parts = {function.__name__.removeprefix("measure_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared/data")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for part in options.parts:
        parts[part](options.data)
