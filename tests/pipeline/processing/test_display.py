import numpy as np

from albumen.pipeline import Corrections
from albumen.pipeline.processing.display import load_original, load_thumbnail


def test_original_is_cut_and_rotated_like_the_print(save_image, run_task, read_output, photos):
    path = save_image(sheet := photos["cat"][:200, :300])
    top_half = (0, 0), (1, 0), (1, 0.5), (0, 0.5)
    corrections = {"": Corrections(turns=2, outlines=(top_half,)), "print1": Corrections(turns=1)}
    record = run_task(path, corrections)["print1"]
    expected = np.rot90(np.rot90(sheet, 2)[:100], -1)
    assert np.array_equal(read_output(record), expected)
    assert np.array_equal(load_original(path, 2000, record.geometry, corrections["print1"]), expected)
    assert load_thumbnail(path, 150).shape == (100, 150, 3)
