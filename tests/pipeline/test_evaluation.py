import numpy as np
import pytest

from albumen.pipeline.evaluation.measures import compare_colors, summarize_comparisons

RED, BLUE, GRAY = (190, 70, 70), (70, 110, 200), (120, 120, 120)


def create_stripes(*colors):
    return np.repeat(np.array([colors] * 60, np.uint8), 60 // len(colors), axis=1)


def summarize_pair(expected, actual):
    return summarize_comparisons([compare_colors(expected, actual)])


def test_a_perfect_result_scores_one_on_shares_and_zero_on_faults():
    scores = summarize_pair(create_stripes(RED, BLUE, GRAY), create_stripes(RED, BLUE, GRAY))
    assert [scores[name] for name in ("colourfulness", "variety", "hue_overlap")] == pytest.approx([1, 1, 1])
    assert [scores[name] for name in ("error_share", "washes", "blotches")] == [0, 0, 0]


def test_a_gray_result_has_the_whole_error_and_no_colorfulness():
    scores = summarize_pair(create_stripes(RED, BLUE), create_stripes(GRAY))
    assert (scores["error_share"], scores["colourfulness"], scores["variety"]) == pytest.approx((1, 0, 0), abs=0.01)


def test_one_hue_over_everything_is_a_wash_without_variety():
    scores = summarize_pair(create_stripes(RED, BLUE, GRAY), create_stripes(RED))
    assert scores["washes"] == 1 and scores["variety"] < 0.01 and 0.4 < scores["hue_overlap"] < 0.6


def test_a_change_of_color_on_a_uniform_surface_is_a_blotch():
    assert summarize_pair(create_stripes(RED), create_stripes(RED, BLUE))["blotches"] == pytest.approx(8 / 52 / 2)
