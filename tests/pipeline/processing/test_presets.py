import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from albumen.pipeline.errors import CannotStart
from albumen.pipeline.presets import PRESETS, load_recipe, resolve_recipe, resolve_resources, save_recipe
from albumen.pipeline.processing.recipe import Recipe


@pytest.mark.parametrize("suffix", [".toml", ".json", ""])
def test_every_preset_saves_and_loads(suffix, tmp_path):
    assert list(PRESETS) == ["family", "archive", "portraits", "buildings"]
    assert len({Recipe(), *PRESETS.values()}) == 5
    for recipe in PRESETS.values():
        save_recipe(recipe, path := tmp_path / f"recipe{suffix}")
        assert load_recipe(path) == recipe


def test_saved_recipe_is_plain_toml(tmp_path):
    save_recipe(PRESETS["portraits"], tmp_path / "recipe.toml")
    lines = (tmp_path / "recipe.toml").read_text().splitlines()
    assert {"cutout = true", 'background = "blur"', "saturation = 0.9", 'format = "same"'} < set(lines)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.builds(
        Recipe,
        matte=st.text(max_size=20).map(lambda name: f'C:\\my "models"\\{name}\x7f.onnx'),
        saturation=st.floats(0, 3),
        model_size=st.none() | st.integers(128, 1536),
        dust=st.booleans(),
    )
)
def test_any_recipe_round_trips(tmp_path_factory, recipe):
    save_recipe(recipe, path := tmp_path_factory.getbasetemp() / "any.toml")
    assert load_recipe(path) == recipe


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["# Für Oma\r\nmodel-size = 640\r\n", ' {"model_size": 640}'])
def test_recipe_loads_in_common_encodings(text, encoding, tmp_path):
    (tmp_path / "recipe.txt").write_bytes(text.encode(encoding))
    assert load_recipe(tmp_path / "recipe.txt") == Recipe(model_size=640)


def test_model_path_is_independent_of_working_directory(tmp_path, monkeypatch):
    (tmp_path / "mine.onnx").touch()
    (tmp_path / "recipe.toml").write_text('matte = "mine.onnx"')
    assert load_recipe(tmp_path / "recipe.toml").matte == str(tmp_path / "mine.onnx")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recipes").mkdir()
    save_recipe(Recipe(matte="mine.onnx"), tmp_path / "recipes" / "saved.toml")
    assert load_recipe(tmp_path / "recipes" / "saved.toml").matte == str(tmp_path / "mine.onnx")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"colourize = true", r"no setting called 'colourize' \(did you mean colorize\?\)"),
        (b"saturation = 9\nformat = 'gif'", "format is 'gif'.*saturation is 9"),
        (b"saturation = nan", "saturation is nan"),
        (b"background = 'mauvish'", "or a colour such as"),
        (b"format = tiff", "line 1.*It should be TOML"),
        (b'{"dust": tru}', "It should be JSON"),
        (b"model-size = 256\nmodel_size = 512", "given twice"),
        (b"# nothing", "no settings"),
        (b"\x89PNG\r\n", "not UTF-8"),
        (b'{"a":' * 100_000, "cannot be"),
        (b'{"a":' * 200_000 + b"1" + b"}" * 200_000, "nested too deeply"),
        (b"dust = " + b"[" * 100 + b"]" * 100, "nested too deeply"),
        (json.dumps(dict.fromkeys(range(200_000), 1)).encode(), "200,000 settings"),
        (json.dumps(dict.fromkeys(range(100), 1)).encode(), "and 95 more"),
        (json.dumps({"background": "x" * 2_000_000}).encode(), "background is 2,000,000 long"),
        (b"background = '" + b"x" * 2_000_000 + b"'", "limit for TOML"),
        (b'{"saturation": ' + b"1" * 5000 + b"}", "too many digits"),
        (b'{"dust": true, "dust": false}', "given twice"),
        (b'// reunion\n{"dust": true}', "line 1 has a comment"),
        (b'{"matte": "a//b",\n "dust": true /* yes */}', "line 2 has a comment"),
        (b'```json\n{"dust": true}\n```', "line 1 is a Markdown code fence"),
        (b"```toml\ndust = true\n```", "line 1 is a Markdown code fence"),
        ("dust\u00a0= true".encode(), "line 1 has a non-breaking"),
        ('{\n\u00a0"dust": true}'.encode(), "line 2 has a non-breaking"),
        ("format = “tiff”".encode(), "curly quotation marks"),
        (b"also = ['jpeg']", "should be FORMAT:SIDE"),
        (b" " * 10_000_001, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_recipe_error_is_short_and_names_the_cause(content, expected_message, tmp_path):
    (tmp_path / "recipe.toml").write_bytes(content)
    with pytest.raises(CannotStart, match=expected_message) as error:
        load_recipe(tmp_path / "recipe.toml")
    assert len(str(error.value)) < 500


def test_missing_path_raises_cannot_start(tmp_path):
    with pytest.raises(CannotStart, match="cannot be read"):
        load_recipe(tmp_path / "missing.toml")
    with pytest.raises(CannotStart, match="cannot be saved"):
        save_recipe(Recipe(), tmp_path / "missing" / "recipe.toml")


@pytest.mark.parametrize(
    ("name", "value", "switch"),
    [
        ("background", "white", "cutout"),
        ("matte", "u2net", "cutout"),
        ("dust_strength", 1.5, "dust"),
        ("fade_strength", 1, "fade"),
    ],
)
def test_option_implies_its_switch_in_every_interface(name, value, switch, tmp_path):
    (tmp_path / "recipe.json").write_text(json.dumps({name: value}))
    expected = Recipe(**{name: value, switch: True})
    assert (
        Recipe(**{name: value})
        == Recipe().replace(**{name: value})
        == load_recipe(tmp_path / "recipe.json")
        == expected
    )
    assert resolve_recipe({name: str(value)}, base=Recipe(**{switch: False})) == expected
    assert not getattr(resolve_recipe({name: value, switch: False}), switch)


def test_options_override_recipe_file_then_preset_and_remembered_recipe_is_the_fallback(tmp_path):
    (path := tmp_path / "recipe.toml").write_text("saturation = 0.5\ndust = false")
    base = Recipe(format="png", saturation=2)
    resolved = resolve_recipe({"saturation": "0.7"}, preset="family", recipe=path, base=base)
    assert resolved == PRESETS["family"].replace(dust=False, saturation=0.7)
    assert resolve_recipe({"colorize": "no", "pace": 3}, base=base) == base.replace(colorize=False)


def test_invalid_option_error_names_the_flag():
    assert resolve_resources({"batch_size": "auto", "dust": True}).batch_size is None
    with pytest.raises(CannotStart, match="--dust-strength 9 cannot be used"):
        resolve_recipe({"dust_strength": 9})
    with pytest.raises(CannotStart, match="no preset called 'wedding'"):
        resolve_recipe({}, preset="wedding")


def test_access_copies_are_normalized():
    assert (
        Recipe(also=["JPG:200", "jpeg:2000", "jpeg:200"]).also
        == Recipe(also="jpeg:2000, jpeg:200").also
        == ("jpeg:2000", "jpeg:200")
    )
    assert Recipe(also="none").also == ()
