import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from albumen.pipeline.errors import CannotStart
from albumen.pipeline.presets import load_recipe
from albumen.pipeline.processing.recipe import Recipe

LOAD, SAVE = ("LoadImage", ["old.png", "image"]), ("SaveImage", ["ComfyUI"])
COLORIZE = ("DDColor_Colorize", [512, "ddcolor_artistic.pth"])
REMOVE_BACKGROUND = ("RMBG", ["RMBG-2.0", 1, 1024, 0, 0, False, False, "Alpha", "#222222"])


@pytest.fixture
def load_workflow(tmp_path):
    def load_workflow(workflow):
        (tmp_path / "workflow.json").write_text(json.dumps(workflow))
        return load_recipe(tmp_path / "workflow.json")

    return load_workflow


def build_saved_workflow(*chain, modes=()):
    """The form that ComfyUI's Save writes, with each node wired to the one before."""
    nodes = [
        {"id": n, "type": kind, "mode": dict(modes).get(n, 0), "widgets_values": widgets, "inputs": [{"link": n}]}
        for n, (kind, widgets) in enumerate(chain, 1)
    ]
    return {"nodes": nodes, "links": [[n, n - 1, 0, n, 0, "IMAGE"] for n in range(2, len(chain) + 1)], "version": 0.4}


def build_api_workflow(*between):
    chain = [("LoadImage", {}), *between, ("SaveImage", {"filename_prefix": "ComfyUI"})]
    return {
        str(n): {"class_type": kind, "inputs": inputs | {"image": [str(n - 1), 0] if n > 1 else "old.png"}}
        for n, (kind, inputs) in enumerate(chain, 1)
    }


def test_short_form_is_converted(load_workflow):
    inputs = {"image": "#load.output", "model_size": 680, "color_factor": 1.2}
    colorize_node = {"id": "c", "type": "DDColor-ddcolorize", "inputs": inputs}
    recipe = Recipe(colorizer="ddcolor", model_size=672, saturation=1.2)
    assert load_workflow({"nodes": [colorize_node]}) == recipe
    load = {"id": "load", "type": "LoadImage", "inputs": {"path": "old.png"}}
    matte_node = {"id": "r", "type": "RMBG-2.0", "inputs": {"image": "#c.output"}}
    save = {"id": "s", "type": "SaveImage", "inputs": {"image": "#r.output"}}
    assert load_workflow({"nodes": [load, colorize_node, matte_node, save]}) == recipe.model_copy(
        update={"cutout": True, "matte": "rmbg-2.0"}
    )


@pytest.mark.parametrize("wrapped", [False, True])
def test_api_form_is_converted(wrapped, load_workflow):
    workflow = build_api_workflow(
        ("DDColor_Colorize", {"model_input_size": 500, "checkpoint": "ddcolor_paper_tiny.pth"}),
        ("RMBG", {"model": "RMBG-2.0", "background": "Color", "background_color": "#FFEEDD", "invert_output": False}),
    )
    assert load_workflow({"prompt": workflow, "client_id": "x"} if wrapped else workflow) == Recipe(
        colorizer="ddcolor-tiny", model_size=512, cutout=True, matte="rmbg-2.0", background="#ffeedd"
    )


@pytest.mark.parametrize("named_links", [False, True])
def test_saved_form_is_converted(named_links, load_workflow):
    workflow = build_saved_workflow(LOAD, COLORIZE, ("Reroute", None), REMOVE_BACKGROUND, SAVE)
    workflow["nodes"].append({"id": 9, "type": "Note", "widgets_values": ["For the reunion"]})
    if named_links:
        workflow["links"] = [{"origin_id": link[1], "target_id": link[3]} for link in workflow["links"]]
    assert load_workflow(workflow) == Recipe(
        colorizer="ddcolor-artistic", model_size=512, cutout=True, matte="rmbg-2.0"
    )


@pytest.mark.parametrize(("size", "expected_size"), [(0, 128), (527, 512), (529, 544), (4096, 1536), ("768", 768)])
def test_model_size_is_rounded_and_clamped(size, expected_size, load_workflow):
    assert (
        load_workflow(build_api_workflow(("DDColor_Colorize", {"model_input_size": size}))).model_size == expected_size
    )


def test_bypassed_and_unconnected_nodes_are_ignored(load_workflow):
    assert not load_workflow(
        build_saved_workflow(LOAD, COLORIZE, ("ImageSharpen", []), REMOVE_BACKGROUND, SAVE, modes={3: 4, 4: 4})
    ).cutout
    assert not load_workflow(build_saved_workflow(LOAD, COLORIZE, SAVE, REMOVE_BACKGROUND)).cutout
    assert not load_workflow(build_saved_workflow(LOAD, REMOVE_BACKGROUND, SAVE)).colorize


def test_unknown_checkpoint_stays_a_path(load_workflow, tmp_path):
    workflow = build_saved_workflow(LOAD, ("DDColor_Colorize", [512, "ddcolor_paper.pth"]), SAVE)
    assert load_workflow(workflow).colorizer == "ddcolor_paper.pth"
    (tmp_path / "ddcolor_paper.pth").touch()
    assert load_workflow(workflow).colorizer == str(tmp_path / "ddcolor_paper.pth")


@pytest.mark.parametrize(
    ("workflow", "expected_message"),
    [
        (
            build_saved_workflow(LOAD, ("KSampler", []), COLORIZE, ("Blur", []), SAVE),
            r"KSampler \(node 2\), Blur \(node 4\)",
        ),
        (build_api_workflow(("ImageScale", {})), r"not supported: ImageScale \(node 2\)"),
        ({"nodes": [{"id": "r", "type": "RMBG-1.4"}]}, r"not supported: RMBG-1.4 \(node r\)"),
        (build_saved_workflow(LOAD, SAVE), "no DDColor or RMBG node"),
        (build_saved_workflow(LOAD, COLORIZE, COLORIZE, SAVE), "more than one DDColor"),
        (build_api_workflow(("RMBG", {"model": "BEN2"})), "BEN2 of node 2"),
        (build_api_workflow(("RMBG", {"invert_output": True})), "invert_output"),
        (build_api_workflow(("DDColor_Colorize", {"model_input_size": "big"})), "model_input_size of node 2 is 'big'"),
        (build_api_workflow(("DDColor_Colorize", {"strength": 2})), "not supported: strength"),
        (build_api_workflow(("DDColor-ddcolorize", {"color_factor": 40})), "saturation is 40"),
        ({"nodes": [{"id": 1}]}, "each node needs a type"),
        ({"nodes": 3}, "any known form"),
    ],
)
def test_unsupported_workflow_error_names_the_cause(workflow, expected_message, load_workflow):
    with pytest.raises(CannotStart, match=expected_message):
        load_workflow(workflow)


@pytest.mark.parametrize("slot", [1, 2])
def test_saving_a_mask_output_is_refused_in_every_form(slot, load_workflow):
    saved, api = build_saved_workflow(LOAD, REMOVE_BACKGROUND, SAVE), build_api_workflow(("RMBG", {}))
    saved["links"][-1][2] = api["3"]["inputs"]["image"][1] = slot
    short = {"nodes": [{"id": 2, "type": "RMBG"}, {"id": 3, "type": "SaveImage", "inputs": {"image": "#2.mask"}}]}
    for workflow in (saved, api, short):
        with pytest.raises(CannotStart, match=r"SaveImage \(node 3\) takes the mask output of node 2"):
            load_workflow(workflow)


def test_previewed_mask_does_not_add_a_cutout(load_workflow):
    workflow = build_api_workflow(("DDColor_Colorize", {}))
    workflow["4"] = {"class_type": "RMBG", "inputs": {"image": ["2", 0]}}
    workflow["5"] = {"class_type": "PreviewImage", "inputs": {"images": ["4", 2]}}
    assert load_workflow(workflow) == Recipe(colorizer="ddcolor")


@pytest.mark.parametrize(("name", "expected"), [("green", "#00ff00"), ("gray", "#808080"), ("blue", "#0000ff")])
def test_color_names_have_the_nodes_values(name, expected, load_workflow):
    assert load_workflow(build_api_workflow(("RMBG", {"background": name}))).background == expected


KEYS = st.sampled_from(
    [
        "nodes",
        "links",
        "prompt",
        "id",
        "type",
        "class_type",
        "inputs",
        "widgets_values",
        "mode",
        "image",
        "model_size",
        "checkpoint",
        "model",
        "origin_id",
        "target_id",
    ]
)
LEAVES = (
    st.none()
    | st.integers(-1, 4)
    | st.floats()
    | st.sampled_from(["RMBG", "DDColor_Colorize", "SaveImage", "#1.mask", "", 10**400])
)
VALUES = st.recursive(
    LEAVES, lambda children: st.lists(children, max_size=4) | st.dictionaries(KEYS, children, max_size=4)
)
NODES = st.fixed_dictionaries({"type": LEAVES}, optional={"inputs": VALUES, "widgets_values": VALUES, "id": LEAVES})


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, max_size=3) | st.fixed_dictionaries({"nodes": st.lists(NODES, max_size=3)}))
def test_any_document_gives_a_recipe_or_a_short_error(tmp_path_factory, document):
    (path := tmp_path_factory.getbasetemp() / "any.json").write_text(json.dumps(document))
    try:
        outcome = load_recipe(path)
    except CannotStart as error:
        outcome = str(error)
    assert isinstance(outcome, Recipe) or len(outcome) < 1000
