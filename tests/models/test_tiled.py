import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save

from albumen.models import loading
from albumen.models.catalog.descriptors import ModelDescriptor
from albumen.models.catalog.registry import STAGE_MODELS
from albumen.models.catalog.resolution import create_reference, resolve_bundled_model
from albumen.models.networks.tiled import TileLayout, infer_tiles, memoize_tiles


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """A 9 × 9 convolution followed by a pixel shuffle that doubles the size."""
    weight = np.random.default_rng(0).normal(size=(4, 1, 9, 9)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["input", "weight"], ["features"], pads=[4] * 4),
        helper.make_node("DepthToSpace", ["features"], ["output"], blocksize=2),
    ]
    source, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("input", "output"))
    graph = helper.make_graph(nodes, "enlarge", [source], [result], [numpy_helper.from_array(weight, "weight")])
    path = tmp_path_factory.mktemp("tiled") / "enlarge.onnx"
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    reference = create_reference(ModelDescriptor("test", "Test", "tiled:TiledNetwork"), "digest", path)
    return loading.load_network(reference, "cpu", 2, pytest.fail)


@pytest.mark.parametrize("overlap", [0, 8])
@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (32, 64), (75, 101)])
def test_tiled_result_equals_untiled_result(network, shape, overlap):
    image = np.random.default_rng(1).random(shape, np.float32)
    expected = network.run_tiles(np.pad(image, 8, "reflect")[None, None])[0, 0, 16:-16, 16:-16]
    actual = np.zeros_like(expected)
    tiles = TileLayout(size=32, margin=8, alignment=8, scale=2, overlap=overlap).list_tiles(*shape)
    for tile, output in infer_tiles(network.run_tiles, tiles, lambda tile: tile.crop_input(image)[None]):
        tile.paste_output(actual, output[0])
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_overlap_cross_fades_tiles_that_disagree():
    image = np.zeros((16, 64), np.uint8)
    for tile, value in zip(TileLayout(size=32, overlap=16).list_tiles(*image.shape), (0, 160), strict=True):
        tile.paste_output(image, np.full(tile.shape, value, np.float32))
    assert (image[0, 0], image[0, -1], np.diff(image.astype(int)).max()) == (0, 160, 10)


def test_memoized_runner_computes_only_changed_tiles(network):
    stack, first, counts = np.random.default_rng(2).random((3, 1, 16, 16), np.float32), {}, []
    memoize_tiles(network.run_tiles, {}, first)(stack)
    stack[1, 0, 5, 5] = 2
    run_tiles = memoize_tiles(lambda tiles: counts.append(len(tiles)) or network.run_tiles(tiles), first, {})
    assert np.array_equal(run_tiles(stack), network.run_tiles(stack))
    assert counts == [1]


def test_stage_models_have_distinct_identities_and_load_on_any_requested_device():
    references = [resolve_bundled_model(descriptor.name) for descriptor in STAGE_MODELS]
    assert len({reference.identity for reference in references}) == len(references)
    assert {loading.load_network(reference, "mps", 1, lambda _: None).device for reference in references} == {"cpu"}
