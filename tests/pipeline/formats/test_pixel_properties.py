"""Depth, orientation, resolution, color and pages, through the real job. Pillow and ExifTool read the results."""

import io

import cv2
import exiftool
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms
from synthetic_scans import create_scan

pillow_heif.register_heif_opener()

UPRIGHT = np.uint8([[(220, 30, 30), (30, 200, 30)], [(30, 30, 220), (230, 230, 230)]]).repeat(32, 0).repeat(48, 1)
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}
D50, D65 = [0.3457, 0.3585], [0.3127, 0.3290]
SPACES = {
    "adobe": {"whitepoint": D65, "primaries": [0.64, 0.33, 0.21, 0.71, 0.15, 0.06], "gamma": 2.2},
    "prophoto": {"whitepoint": D50, "primaries": [0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001], "gamma": 1.8},
    "eci": {
        "whitepoint": D50,
        "primaries": [0.67, 0.33, 0.21, 0.71, 0.14, 0.08],
        "transferfunction": np.float32(
            [((v + 0.16) / 1.16) ** 3 if v > 0.08 else v / 9.033 for v in np.linspace(0, 1, 1024)]
        ),
    },
}


def read_as_srgb(path):
    """Decode to sRGB like a color-managed viewer. Raise if the profile does not match the channels."""
    with Image.open(path) as image:
        profile = image.info.get("icc_profile")
        image = image.convert(image.mode.removesuffix("A"))
        if image.mode == "LAB" or profile:
            source = io.BytesIO(profile) if profile else ImageCms.createProfile("LAB")
            image = ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), 1, "RGB")
        return np.array(image.convert("RGB"))


def read_lightness(path):
    return cv2.cvtColor(read_as_srgb(path) / np.float32(255), cv2.COLOR_RGB2Lab)[..., 0]


@pytest.mark.parametrize("colorize", [False, True])
def test_16_bit_ramps_keep_their_levels(source_directory, run_job, colorize):
    ramp = np.linspace(0, 65535, 64 * 64).astype(np.uint16).reshape(64, 64)
    for name, pixels in {"grey": ramp, "rgb": np.dstack([ramp] * 3)}.items():
        tifffile.imwrite(source_directory / f"{name}-little.tif", pixels, byteorder="<")
        tifffile.imwrite(source_directory / f"{name}-big.tif", pixels, byteorder=">", compression="lzw", predictor=True)
        if not colorize:
            cv2.imwrite(source_directory / f"{name}.png", pixels)
            (source_directory / f"{name}-j.jp2").write_bytes(imagecodecs.jpeg2k_encode(pixels, reversible=True))
    for photo in run_job(colorize=colorize, scan_type="photo").values():
        result = np.atleast_3d(cv2.imread(photo.output_path, cv2.IMREAD_UNCHANGED))
        assert result.dtype == np.uint16 and len(np.unique(result[..., result.shape[2] // 2])) > 3000
        assert bool(photo.colorizer) if colorize else (result == ramp[..., None]).all()


def test_every_orientation_is_undone_once(source_directory, run_job):
    for orientation, stored in STORED.items():
        exif = Image.Exif()
        exif[274] = orientation
        for suffix in ("jpg", "avif", "heic", "png", "webp"):
            Image.fromarray(stored).save(
                source_directory / f"{orientation}.{suffix}", exif=exif.tobytes(), quality=90, speed=10
            )
        tifffile.imwrite(source_directory / f"{orientation}.tif", stored, extratags=[(274, "H", 1, orientation)])
    Image.fromarray(STORED[6]).resize((16, 24)).save(thumbnail := source_directory.parent / "thumbnail.jpg")
    exiftool.write_tags(source_directory / "6.jpg", {"ThumbnailImage<": thumbnail, "XMP-tiff:Orientation": 6})
    assert "IFD1:ThumbnailImage" in exiftool.read_tags(source_directory / "6.jpg")
    photos = run_job()
    assert len(photos) == 48
    for name, photo in photos.items():
        assert np.abs(read_as_srgb(photo.output_path).astype(int) - UPRIGHT).mean() < 6, name
        tags = exiftool.read_tags(photo.output_path)
        assert {value for key, value in tags.items() if key.endswith(":Orientation")} == {1}, name
        assert not [key for key in tags if "Thumbnail" in key], name


@pytest.mark.parametrize("format_name", ["jpeg", "png", "tiff", "webp"])
def test_the_physical_size_is_kept(source_directory, run_job, format_name):
    Image.fromarray(UPRIGHT).save(source_directory / "jfif.jpg", dpi=(600, 600))
    Image.fromarray(UPRIGHT).save(source_directory / "metres.png", dpi=(600, 600))
    Image.fromarray(UPRIGHT).save(source_directory / "exif.jpg", dpi=(72, 72))
    exiftool.write_tags(
        source_directory / "exif.jpg", {"IFD0:XResolution": 600, "IFD0:YResolution": 600, "IFD0:ResolutionUnit": 2}
    )
    tifffile.imwrite(source_directory / "cm.tif", UPRIGHT, resolution=(236.22, 236.22), resolutionunit="centimeter")
    tifffile.imwrite(source_directory / "fax.tif", STORED[6], resolution=(300, 600), extratags=[(274, "H", 1, 6)])
    tifffile.imwrite(source_directory / "none.tif", UPRIGHT)
    for name, photo in run_job(format=format_name).items():
        tags = exiftool.read_tags(photo.output_path)
        stated = [
            [tags[f"{g}:{a}Resolution"] for a in "XY"]
            for g in ("IFD0", "JFIF")
            if tags.get(f"{g}:ResolutionUnit") == {"IFD0": 2, "JFIF": 1}[g]
        ]
        stated += [[tags[f"PNG-pHYs:PixelsPerUnit{a}"] * 0.0254 for a in "XY"]] if "PNG-pHYs:PixelUnits" in tags else []
        assert bool(stated) == (name != "none.tif")
        assert all(dpi == pytest.approx([600, 300 if name == "fax.tif" else 600], abs=0.1) for dpi in stated), name


def create_color_space_sources(source_directory):
    muted = UPRIGHT // 2 + 60
    for name, space in SPACES.items():
        tifffile.imwrite(source_directory / f"{name}.tif", muted, iccprofile=imagecodecs.cms_profile("rgb", **space))
    gray = imagecodecs.cms_profile("gray", whitepoint=D50, gamma=2.2)
    Image.fromarray(muted[..., 1] // 3).save(source_directory / "grey.jpg", icc_profile=gray, quality=98)
    Image.fromarray(muted).convert("CMYK").save(source_directory / "cmyk.tif")
    Image.fromarray(muted).convert("CMYK").save(source_directory / "inks.jpg", quality=98)
    Image.fromarray(muted).convert("LAB").save(source_directory / "lab.tif")
    tifffile.imwrite(source_directory / "white.tif", muted[..., 0], photometric="miniswhite")


@pytest.mark.parametrize("format_name", ["same", "jpeg", "png", "webp"])
def test_every_color_space_looks_the_same(source_directory, run_job, format_name):
    create_color_space_sources(source_directory)
    for name, photo in run_job(format=format_name).items():
        assert np.abs(read_as_srgb(photo.output_path).astype(int) - read_as_srgb(source_directory / name)).mean() < 2, (
            name
        )


def test_colorizing_keeps_the_lightness_and_gives_a_true_profile(source_directory, run_job):
    gray = np.array(Image.open(create_scan(source_directory.parent / "photo.png", seed=1)).convert("L"))
    tifffile.imwrite(
        source_directory / "grey.tif", gray, iccprofile=imagecodecs.cms_profile("gray", whitepoint=D50, gamma=1.8)
    )
    profile = imagecodecs.cms_profile("rgb", **SPACES["prophoto"])
    tifffile.imwrite(source_directory / "prophoto.tif", np.dstack([gray] * 3), iccprofile=profile)
    for name, photo in run_job(colorize=True, cutout=True).items():
        assert (
            photo.colorizer
            and np.abs(read_lightness(photo.output_path) - read_lightness(source_directory / name)).mean() < 0.5
        )
        for path in (photo.output_path, photo.cutout_path):
            assert exiftool.read_tags(path)["ICC-header:ColorSpaceData"].strip() == "RGB"


def test_there_is_one_result_for_each_real_page(source_directory, run_job):
    pages = [np.full((40, 60, 3), level, np.uint8) for level in (50, 120, 200)]
    for name, big in {"pages.tif": False, "big.tif": True}.items():
        with tifffile.TiffWriter(source_directory / name, bigtiff=big) as tiff:
            for page in pages:
                tiff.write(page, metadata=None, tile=(16, 16) if big else None)
                tiff.write(page[::2, ::2], subfiletype=1, metadata=None)
    with tifffile.TiffWriter(source_directory / "thumbnail-first.tif") as tiff:
        tiff.write(pages[1][::4, ::4], subfiletype=1, subifds=1, metadata=None)
        tiff.write(pages[0], subfiletype=0, metadata=None)
    Image.fromarray(pages[0]).save(
        source_directory / "stereo.mpo", save_all=True, append_images=[Image.fromarray(pages[2])]
    )
    results = {name: read_as_srgb(photo.output_path) for name, photo in run_job().items()}
    assert {result.shape for result in results.values()} == {(40, 60, 3)}
    assert {name: round(result.mean()) for name, result in results.items()} == {
        **{
            f"{name}.tif{part}": level
            for name in ("pages", "big")
            for part, level in {"": 50, "#p2": 120, "#p3": 200}.items()
        },
        "thumbnail-first.tif": 50,
        "stereo.mpo": 50,
    }


def test_infrared_is_not_transparency(source_directory, run_job):
    rgb, infrared = UPRIGHT * np.uint16(257), np.full(UPRIGHT.shape[:2], 9000, np.uint16)
    for name, mark in {"fourth": "unspecified", "alpha": "unassalpha"}.items():
        tifffile.imwrite(
            source_directory / f"{name}.tif", np.dstack([rgb, infrared]), photometric="rgb", extrasamples=[mark]
        )
    with tifffile.TiffWriter(source_directory / "mask-page.tif") as tiff:
        tiff.write(rgb, metadata=None)
        tiff.write(rgb[::4, ::4], subfiletype=1, metadata=None)
        tiff.write(infrared, subfiletype=1, metadata=None)
    with tifffile.TiffFile(source_directory / "mask-page.tif", mode="r+") as tiff:
        tiff.pages[2].tags["NewSubfileType"].overwrite(4)
    results = {name: tifffile.imread(photo.output_path) for name, photo in run_job().items()}
    assert np.array_equal(results.pop("alpha.tif"), np.dstack([rgb, infrared]))
    assert len(results) == 2 and all(np.array_equal(result, rgb) for result in results.values())
