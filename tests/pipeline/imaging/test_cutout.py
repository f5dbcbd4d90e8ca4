import cv2
import numpy as np
import pytest
from composites import add_strands, compose_photo, measure_edge_error

from albumen.models.loading import load_cpu_network
from albumen.pipeline.geometry import MatteMark
from albumen.pipeline.imaging.backgrounds import synthesize_grain
from albumen.pipeline.imaging.cutout import Cutout
from albumen.pipeline.imaging.image import DecodedImage
from albumen.pipeline.imaging.matte_marks import apply_marks, create_marked_matte
from albumen.pipeline.imaging.matting import EdgeNetworks
from albumen.pipeline.stages.cutout import list_matte_flags

BACKDROP, SUBJECT = np.float32([150, 200, 150]), np.float32([70, 70, 70])


def create_disc(shape=(900, 1200), radius=280):
    return cv2.circle(np.zeros(shape, np.uint8), (shape[1] // 2, shape[0] // 2), radius, 255, -1, cv2.LINE_AA)


def create_photo(alpha, grain=0):
    return compose_photo(SUBJECT, BACKDROP, alpha, grain, np.random.default_rng(0))


def create_coarse_matte(alpha):
    """Blurred, and displaced by one cell."""
    return np.roll(cv2.GaussianBlur(cv2.resize(alpha, (224, 168), interpolation=cv2.INTER_AREA), (0, 0), 1), 1, 1)


def load_networks():
    return EdgeNetworks(load_cpu_network("edge-context").run_tiles, load_cpu_network("edge-detail").run_tiles)


def render_cutout(pixels, matte, background="transparent", *, brushed=None, networks=None, **image_fields):
    cutout = Cutout(DecodedImage(pixels, **image_fields), matte, background, networks or load_networks(), brushed)
    return cutout.compose_rows(slice(0, len(pixels)))


@pytest.fixture(scope="module")
def disc():
    return cv2.GaussianBlur(create_disc() / np.float32(255), (0, 0), 1.2)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_edge_is_accurate_and_has_no_fringe(disc, dtype):
    scale = np.iinfo(dtype).max // 255
    rgba = render_cutout(create_photo(disc).astype(dtype) * dtype(scale), create_coarse_matte(disc))
    assert rgba.dtype == dtype
    rgba = rgba / np.float32(scale)
    alpha, is_edge = rgba[..., 3] / 255, abs(disc - 0.5) < 0.45
    assert measure_edge_error(alpha, disc) < 0.02
    assert (rgba[450, 600] == [*SUBJECT, 255]).all()
    assert not rgba[alpha == 0].any()
    # Without removal of the backdrop's share, this would be about 20.
    assert (abs(rgba[..., 1] - SUBJECT[1]) * alpha)[is_edge].mean() < 8


def test_single_strands_are_recovered():
    mask = create_disc()
    expected = add_strands(mask, 150, 60, np.random.default_rng(1), lean=0.8)
    alpha = render_cutout(create_photo(expected, 2), create_coarse_matte(mask / np.float32(255)))[..., 3] / 255
    outside = create_disc(radius=290) == 0
    assert np.corrcoef(alpha[outside], expected[outside])[0, 1] > 0.75


def test_grain_does_not_roughen_edge(disc):
    alpha = render_cutout(create_photo(disc, 12), create_coarse_matte(disc))[..., 3] / 255
    rows, columns = np.nonzero(cv2.morphologyEx(np.uint8(alpha > 0.5), cv2.MORPH_GRADIENT, np.ones((2, 2))))
    assert np.hypot(rows - 450.5, columns - 600.5).std() < 0.8


def test_detail_cost_follows_boundary_length():
    def count_pixels(shape):
        counts, networks = [], load_networks()
        alpha = create_disc(shape, 300) / np.float32(255)
        counting = EdgeNetworks(
            networks.run_context, lambda stack: counts.append(stack[:, 0].size) or networks.run_detail(stack)
        )
        render_cutout(np.uint8(200 - 130 * alpha)[..., None], create_coarse_matte(alpha), networks=counting)
        return sum(counts)

    assert count_pixels((2700, 3600)) < 2 * count_pixels((900, 1200))


@pytest.mark.parametrize("background", ["transparent", "blur", "#808080"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (65, 63), (30_000, 20)])
def test_extreme_shapes_are_rendered(shape, background):
    matte = np.pad(np.ones((20, 20), np.float32), 10)
    assert render_cutout(np.full((*shape, 1), 90, np.uint8), matte, background).shape[:2] == shape


@pytest.mark.parametrize(("background", "expected"), [("#ffffff", 255), ("#000000", 0)])
def test_white_and_black_backgrounds_stay_pure(disc, background, expected):
    photo = create_photo(disc, 6)
    result = render_cutout(photo, create_coarse_matte(disc), background)
    assert (result[:100] == expected).all()
    assert np.array_equal(result[400:500, 500:700], photo[400:500, 500:700])


@pytest.mark.parametrize("grain", [0, 6])
@pytest.mark.parametrize(("background", "expected"), [("#a0a0a0", (160, 160, 160)), ("blur", BACKDROP)])
def test_replaced_background_has_photo_grain(disc, background, expected, grain):
    result = render_cutout(create_photo(disc, grain), create_coarse_matte(disc), background)
    # The second region touches the subject, which must leave no halo in a blur.
    for region in (result[:100], result[400:500, 280:310]):
        assert region.mean((0, 1)) == pytest.approx(expected, abs=2)
        assert region[..., 0].std() == pytest.approx(grain, abs=1.3)


def test_synthesized_grain_has_photo_grain_size():
    def measure_correlation(plane):
        return np.corrcoef(plane[:, 1:].ravel(), plane[:, :-1].ravel())[0, 1]

    noise = np.random.default_rng(0).normal(128, 12, (600, 600))
    for source in (noise, cv2.GaussianBlur(noise, (0, 0), 1)):
        grain = synthesize_grain(source.astype(np.uint8)[..., None])
        assert measure_correlation(grain) == pytest.approx(measure_correlation(source), abs=0.15)


def test_source_transparency_is_kept(disc):
    source_alpha = np.full(disc.shape, 255, np.uint8)
    source_alpha[:450] = 0
    rgba = render_cutout(create_photo(disc), create_coarse_matte(disc), alpha=source_alpha)
    assert not rgba[:450].any()
    assert rgba[500, 600, 3] == 255


def test_thin_brush_strokes_survive_refinement(disc):
    marks = [
        MatteMark(points=((0.05, 0.5), (0.3, 0.5)), radius=0.005, keep=True),
        MatteMark(points=((0.55, 0.5), (0.75, 0.5)), radius=0.005, keep=False),
    ]
    marked = apply_marks(create_marked_matte(create_coarse_matte(disc), disc.shape), marks, pytest.fail)
    alpha = render_cutout(create_photo(disc), marked.matte, brushed=marked.brushed)[..., 3]
    assert alpha[450, 70:350].min() > 240
    assert alpha[450, 670:890].max() < 15


def test_unclear_subject_is_flagged():
    matte = np.pad(np.ones((40, 40), np.float32), 30)
    assert not list_matte_flags(matte)
    for unclear in (np.zeros_like(matte), np.ones_like(matte), 0.6 * matte):
        assert list_matte_flags(unclear) == ["no-subject"]
