"""Measure the handling of negatives, documents, rotation, sheets, snaps, halftones and duplicates.

Usage: PYTHONPATH=tests/helpers python tests/benchmarks/scan_quality.py DATA [SECTION...]
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from synthetic_film import generate_halftone, generate_mounted_print, generate_negative, generate_rescan, generate_strip
from synthetic_sheets import generate_sheet, generate_snap, measure_outline_errors

from albumen.models.loading import load_cpu_network
from albumen.models.training.aging import convert_to_gray
from albumen.pipeline import Recipe
from albumen.pipeline.geometry import Geometry, Transform
from albumen.pipeline.imaging.descreen import detect_screen, remove_screen
from albumen.pipeline.imaging.duplicates import compute_fingerprint, find_duplicates, measure_quality
from albumen.pipeline.imaging.image import DecodedImage
from albumen.pipeline.imaging.negative import invert_negative
from albumen.pipeline.imaging.split.detection import find_prints
from albumen.pipeline.processing.runner import StageRunner
from albumen.pipeline.processing.settings import resolve_settings
from albumen.pipeline.stages.frame import Frame
from albumen.pipeline.stages.registry import STAGES


def read_rgb(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def load_labeled(directory):
    with (directory / "expected.csv").open() as file:
        return [(name, read_rgb(directory / name), label) for name, label in list(csv.reader(file))[1:]]


def load_color_photos(directory, count):
    paths = sorted(path for path in directory.rglob("*.webp") if "224" not in path.parent.name)
    photos = map(read_rgb, paths[:: max(1, len(paths) // count)])
    return [photo for photo in photos if np.ptp(photo[::8, ::8], axis=2).mean() > 4]


def measure_delta_e(first, second):
    first, second = (
        cv2.cvtColor(
            np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)) / np.float32(255), cv2.COLOR_RGB2Lab
        )
        for pixels in (first, second)
    )
    return np.linalg.norm(first - second, axis=2).mean()


def measure_negatives(data, photos, rng):
    for is_color in (True, False):
        errors = []
        for photo in photos:
            scan, picture = generate_negative(photo, rng, is_color=is_color)
            expected, plain = photo if is_color else convert_to_gray(photo), 255 - scan[picture]
            invert_negative(image := DecodedImage(scan), is_color=is_color)
            errors.append([measure_delta_e(pixels, expected) for pixels in (image.pixels[picture], plain)])
        ours, plain = np.transpose(errors)
        print(
            f"{len(ours)} {'color' if is_color else 'gray'} negatives: mean ΔE {ours.mean():.1f}, "
            f"{np.mean(ours < 14):.0%} within 14; 255 - x gives {plain.mean():.1f}"
        )


def measure_sheets(data, photos, rng):
    sheets = load_labeled(data / "sheets")
    wrong = [name for name, pixels, count in sheets if len(find_prints(pixels, 1).outlines) != int(count)]
    print(f"{len(sheets)} real sheets: wrong count on {wrong}")
    for name, singles in (("old", [pixels for _, pixels, _ in load_labeled(data / "old")]), ("modern", photos)):
        layouts = [find_prints(pixels, 1) for pixels in singles]
        print(
            f"{len(layouts)} {name} single photos: {sum(bool(layout.outlines) for layout in layouts)} cut, "
            f"{sum(layout.is_uncertain for layout in layouts)} flagged"
        )
    for count, is_crowded in ((60, False), (20, True)):
        verdicts, errors = Counter(), []
        for _ in range(count):
            sheet, prints = generate_sheet(photos, rng, crowded=is_crowded)
            layout = find_prints(sheet, 1)
            is_right = len(layout.outlines) == len(prints)
            verdicts["right" if is_right else "flagged" if layout.is_uncertain else "wrong"] += 1
            if is_right:
                errors += [
                    min(measure_outline_errors(np.array(outline), corners, sheet.shape) for outline in layout.outlines)
                    for corners in prints
                ]
        corner_share, angle_share = (np.array(errors) < (0.01, 0.3)).mean(axis=0)
        print(
            f"generated {'crowded pages' if is_crowded else 'sheets'}: {dict(verdicts)}; corners within 1%: "
            f"{corner_share:.0%}; within 0.3°: {angle_share:.0%}"
        )


def measure_strips(data, photos, rng):
    strips = [generate_strip(photos, rng, is_color=index % 2) for index in range(60)]
    print(
        f"60 film strips: right count on {sum(len(find_prints(scan, 1).outlines) == count for scan, count in strips)}"
    )


def is_snap_rectified(snap, prints):
    """Every print is found with its corners within 2% of the image, and its aspect ratio within 3%."""
    layout = find_prints(snap, 1)
    if len(layout.outlines) != len(prints):
        return False
    for corners, pixels in prints:
        (distance, _), outline = min(
            (measure_outline_errors(np.array(outline), corners, snap.shape), outline) for outline in layout.outlines
        )
        width, height = Transform.from_outline(outline, snap.shape[1::-1], layout.is_photographed).frame_size
        if distance > 0.02 or abs(np.log(width / height * pixels.shape[0] / pixels.shape[1])) > 0.03:
            return False
    return True


def measure_snaps(data, photos, rng):
    for name, count in (("prints", 60), ("album pages", 40)):
        snaps = (generate_snap(photos, rng, is_page=name != "prints") for _ in range(count))
        print(f"{count} tilted snaps of {name}: {sum(is_snap_rectified(*snap) for snap in snaps)} right")


def measure_screens(data, photos, rng):
    errors = []
    for photo in photos[:80]:
        gray = cv2.resize(convert_to_gray(photo), None, fx=2.5, fy=2.5, interpolation=cv2.INTER_CUBIC)
        scan = generate_halftone(gray, rng)[..., None]
        if screen := detect_screen(scan):
            remove_screen(scan, screen)
            errors.append(np.corrcoef(scan.ravel(), gray.ravel())[0, 1])
    print(
        f"{len(photos[:80])} halftones and dithers: {len(errors)} found; "
        f"median correlation with the photo {np.median(errors):.3f}"
    )
    clean = photos + [pixels for name in ("old", "sheets") for _, pixels, _ in load_labeled(data / name)]
    print(f"{len(clean)} other scans: {sum(bool(detect_screen(pixels)) for pixels in clean)} taken for halftones")


def measure_duplicates(data, photos, rng):
    originals = [convert_to_gray(photo) for photo in photos + [pixels for _, pixels, _ in load_labeled(data / "old")]]
    scans, count = originals + [generate_rescan(gray, rng) for gray in originals], len(originals)
    groups = find_duplicates(list(map(compute_fingerprint, scans)))
    pairs = [group for group in groups if group == [group[0], group[0] + count]]
    qualities = [measure_quality(gray, gray) for gray in scans]
    ranked_count = sum(qualities[first] > qualities[second] for first, second in pairs)
    print(
        f"{count} prints scanned twice: {len(pairs)} paired, {ranked_count} naming the better scan; "
        f"{len(groups) - len(pairs)} wrong groups"
    )


def classify_scan(pixels):
    """The finished frame of a default run with `--upright`, without colorizing."""

    def run_model(model, source, size, outputs):
        network = load_cpu_network(model.name)
        return network.run_batch([network.prepare_input(source, size)], outputs)[0]

    image = DecodedImage(np.array(np.atleast_3d(pixels), order="C"))
    runner = StageRunner(resolve_settings(Recipe(upright=True)), {}, run_model, lambda part, role: True)
    stages = [stage for stage in STAGES if stage.name in ("descreen", "classify", "upright", "monochrome")]
    return next(runner.run_stages(Frame(image, "", Geometry(source_size=pixels.shape[1::-1])), stages))


def count_decisions(scans, *names):
    frames = map(classify_scan, scans)
    return dict(Counter(" ".join(frame.decisions.get(name, "-") for name in names) for frame in frames))


def measure_decisions(data, photos, rng):
    old = load_labeled(data / "old")
    for label in ("monochrome", "colour"):
        scans = [pixels for _, pixels, kind in old if kind == label]
        print(f"old {label} photos (kind, colour, turned):", count_decisions(scans, "kind", "colour", "turned"))
    scans = [pixels for _, pixels, _ in old]
    frames = [(classify_scan(np.rot90(pixels, turns := rng.integers(1, 4))), turns) for pixels in scans]
    print(f"{len(frames)} rotated old photos: {sum(f.geometry.automatic_turns == turns for f, turns in frames)} right")
    negatives = (generate_negative(pixels, rng, is_color=False)[0] for pixels in scans)
    print("gray negatives of old photos:", count_decisions(negatives, "kind"))
    negatives = (generate_negative(photo, rng, is_color=True)[0] for photo in photos[:30])
    print("color negatives:", count_decisions(negatives, "kind"))
    print(
        "mounted prints:", count_decisions((generate_mounted_print(photo, rng)[0] for photo in photos[:30]), "surround")
    )
    print("color photos:", count_decisions(photos[:60], "kind", "colour", "turned"))


if __name__ == "__main__":
    sections = {
        name.removeprefix("measure_"): function
        for name, function in globals().items()
        if name.startswith("measure_") and function.__code__.co_varnames[0] == "data"
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", choices=sections)
    parser.add_argument("--photos", default="val", choices=("train", "val"), help="Choose thresholds on train only.")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    color_photos = load_color_photos(arguments.data / "colour" / arguments.photos, arguments.count)
    for section in arguments.sections or sections:
        sections[section](arguments.data, color_photos, np.random.default_rng(int(arguments.photos == "val")))
