"""Clicks on a group of two copies of the sample astronaut, with the real encoder."""

import cv2
import numpy as np
import pytest

from albumen import assets
from albumen.models.loading import load_cpu_network
from albumen.models.network import Proxy
from albumen.pipeline.geometry import MatteMark
from albumen.pipeline.imaging.matte_marks import apply_marks, create_marked_matte
from albumen.pipeline.imaging.selection import ObjectSelector

LEFT_FACE, LEFT_BODY, RIGHT_FACE, RIGHT_BODY = (0.35, 0.24), (0.25, 0.7), (0.65, 0.24), (0.75, 0.7)


@pytest.fixture(scope="module")
def apply_clicks():
    photo = cv2.resize(cv2.imread(assets.SAMPLES / "astronaut.jpg", cv2.IMREAD_GRAYSCALE), (512, 512))[:, :320]
    gray, network = np.hstack([photo, photo[:, ::-1]]), load_cpu_network("builtin")
    proxy = Proxy(cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB), gray)
    [estimate] = network.run_batch([network.prepare_input(proxy)], frozenset({"matte", "features"}))
    probe = load_cpu_network("face-probe")
    selector = ObjectSelector(estimate.features, probe.run_batch([probe.prepare_input(estimate.features)])[0], gray)

    def apply(*clicks, matte=estimate.matte):
        """Return whether LEFT_FACE, LEFT_BODY, RIGHT_FACE and RIGHT_BODY are kept."""
        marks = [MatteMark(points=(point,), radius=0, **fields) for point, fields in clicks]
        result = apply_marks(create_marked_matte(matte, gray.shape), marks, lambda: selector).matte
        points = LEFT_FACE, LEFT_BODY, RIGHT_FACE, RIGHT_BODY
        return [bool(result[int(y * result.shape[0]), int(x * result.shape[1])] > 0.5) for x, y in points]

    return apply


def test_group_is_whole_without_clicks(apply_clicks):
    assert apply_clicks() == [True] * 4


@pytest.mark.parametrize("point", [LEFT_FACE, LEFT_BODY])
def test_one_click_keeps_only_one_person(apply_clicks, point):
    assert apply_clicks((point, {"keep": True, "only": True})) == [True, True, False, False]


def test_one_click_removes_whole_person(apply_clicks):
    assert apply_clicks((LEFT_FACE, {"keep": False})) == [False, False, True, True]


def test_one_click_restores_removed_person(apply_clicks):
    assert apply_clicks((LEFT_FACE, {"keep": True, "only": True}), (RIGHT_BODY, {"keep": True})) == [True] * 4


def test_only_click_can_switch_to_removed_person(apply_clicks):
    only = {"keep": True, "only": True}
    assert apply_clicks((LEFT_FACE, only), (RIGHT_FACE, only)) == [False, False, True, True]


def test_click_adds_object_that_model_missed(apply_clicks):
    kept = apply_clicks((LEFT_BODY, {"keep": True}), matte=np.zeros((64, 80), np.float32))
    assert kept[1]
    assert not kept[2]
