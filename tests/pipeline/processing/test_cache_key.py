import dataclasses

import pytest

from albumen.pipeline import ColourHint, Corrections, MatteMark, Recipe, Stroke
from albumen.pipeline.processing.cache_key import compute_cache_keys, explain_key_change, is_derived_from
from albumen.pipeline.processing.settings import resolve_settings

RECIPE = Recipe(cutout=True, dust=True, fade=True, also="jpeg:200")
MARK = MatteMark(points=((0.5, 0.5),), radius=0, keep=True)
STROKE = Stroke(points=((0.5, 0.5),), radius=0.1)


def compute_keys(options=None, corrections=None, part="", monochrome=True):
    return compute_cache_keys(resolve_settings(RECIPE.replace(**options or {})), part, corrections or {}, monochrome)


def explain_changes(new_keys, old_keys=None):
    return [explain_key_change(key, new_keys[role]) for role, key in (old_keys or compute_keys()).items()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"saturation": 0.5}, ["settings"] * 3),
        ({"dust": False}, ["settings"] * 3),
        ({"background": "white"}, [None, "settings", None]),
        ({"split": False, "split_strength": 2}, [None] * 3),
        ({"name": "{stem}_sv", "also": "jpeg:200 png:50"}, [None] * 3),
    ],
)
def test_option_changes_only_the_keys_that_depend_on_it(options, expected):
    assert explain_changes(compute_keys(options)) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"review": "keep", "favorite": True}, [None] * 3),
        ({"marks": (MARK,)}, [None, "corrections", None]),
        ({"dust_strength": 2}, ["corrections"] * 3),
        ({"colorize": False}, ["corrections"] * 3),
        ({"hints": (ColourHint(point=(0, 0), colour=(1, 2, 3)),)}, ["corrections"] * 3),
        ({"description": {"caption": "Oma"}}, ["corrections"] * 3),
    ],
)
def test_correction_changes_only_the_keys_that_depend_on_it(fields, expected):
    assert explain_changes(compute_keys(corrections={"": Corrections(**fields)})) == expected


def test_color_photo_ignores_the_colorizer_options():
    assert compute_keys({"saturation": 0.5}, monochrome=False) == compute_keys({"colorize": False}, monochrome=False)


def test_print_depends_on_its_sheets_healing_but_not_its_caption():
    for fields, expected in (({"heals": (STROKE,)}, "corrections"), ({"description": {"caption": "Page 3"}}, None)):
        assert explain_changes(compute_keys(corrections={"": Corrections(**fields)}, part="print1"))[0] == expected


@pytest.mark.parametrize("name", ["builtin", "dust", "fade"])
def test_new_weights_change_only_the_implementation(name):
    settings = resolve_settings(RECIPE)
    models = {
        key: dataclasses.replace(model, identity="new") if model.name == name else model
        for key, model in settings.models.items()
    }
    keys = compute_cache_keys(dataclasses.replace(settings, models=models), "", {}, True)
    assert explain_changes(keys) == ["implementation"] * 3
    assert is_derived_from(keys["cutout"], keys["restored"])
    assert not is_derived_from(compute_keys()["cutout"], keys["restored"])
