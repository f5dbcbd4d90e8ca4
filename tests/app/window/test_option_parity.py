"""The command line, Python and the window turn the same options into the same recipe."""

import pytest
from synthetic_scans import create_scan
from typer.testing import CliRunner

from albumen.app.cli import application
from albumen.app.window import launch
from albumen.app.window.session import Session
from albumen.app.window.views.advanced_settings_view import AdvancedSettingsView
from albumen.pipeline import Job, Recipe, restore
from albumen.pipeline.processing.options import list_options

TEXT_VALUES = {
    "background": "white",
    "colorizer": "ddcolor",
    "matte": "u2net",
    "name": "{stem}_sv",
    "also": "jpeg:200",
    "model_size": "384",
}


class JobStarted(Exception):
    pass


def select_other_value(option):
    if option.name in TEXT_VALUES:
        return TEXT_VALUES[option.name]
    if option.kind == "boolean":
        return not option.default
    return next(value for value in (*option.choices, option.maximum, 1) if value not in (None, option.default))


@pytest.mark.parametrize("option", list_options(Recipe), ids=lambda option: option.name)
def test_every_interface_gives_the_same_recipe(option, tmp_path, monkeypatch, qtbot, isolated_home):
    def capture_job(job):
        recipes.append(job.recipe)
        raise JobStarted

    def capture_window(sources, output_directory, options, start):
        session = Session(output_directory, options)
        recipes.append(session.create_batch(sources).recipe)
        session.close()
        raise JobStarted

    recipes, value, source, output = [], select_other_value(option), create_scan(tmp_path / "a.jpg"), tmp_path / "out"
    monkeypatch.setattr(Job, "run", capture_job)
    monkeypatch.setattr(launch, "launch_window", capture_window)
    flags = [option.flag, str(value)]
    if option.kind == "boolean":
        flags = [option.flag if value else option.flag.replace("--", "--no-", 1)]
    for command in ("restore", "gui"):
        with pytest.raises(JobStarted):
            CliRunner().invoke(application, [command, str(source), "-o", str(output), *flags], catch_exceptions=False)
    (tmp_path / "recipe.toml").write_text(f'{option.name} = "{value}"')
    for keywords in ({option.name: value}, {"recipe": tmp_path / "recipe.toml"}):
        with pytest.raises(JobStarted):
            restore(source, output, **keywords)

    session = Session(output, {})
    view = AdvancedSettingsView(session)
    view.recipe_form._handle_change(option, value)
    recipes.append(session.recipe)
    view.deleteLater()
    session.close()
    assert recipes == 5 * [Recipe(**{option.name: value})] and recipes[0] != Recipe()
    assert not option.implies or getattr(recipes[0], option.implies)
