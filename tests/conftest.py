import os
import shutil
import threading
import warnings
from pathlib import Path

import pytest

from albumen.models.catalog.registry import BUILTIN
from albumen.models.weights import store
from albumen.models.weights.download import download_weights

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
try:
    import PySide6.QtWidgets  # noqa: F401
except ImportError as error:
    # A server may lack the system libraries that Qt needs, and pytest-qt would then stop the whole run.
    warnings.warn(f"The window is not tested, since Qt cannot be loaded: {error}", stacklevel=1)
    collect_ignore = ["app/window"]
else:
    pytest_plugins = ["pytestqt.plugin"]


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """An isolated `ALBUMEN_HOME`. The built-in model's weights are copied from the user's store."""
    if not store.is_installed(BUILTIN):
        download_weights(BUILTIN, lambda progress: None, threading.Event())
    installed_directory = store.get_model_directory(BUILTIN)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALBUMEN_HOME", str(path := tmp_path_factory.mktemp("home")))
        shutil.copytree(installed_directory, store.get_model_directory(BUILTIN))
        yield path


@pytest.fixture(scope="session")
def shared():
    """The data sets beside the checkout, which are not part of the project."""
    path = Path(__file__).parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("the data sets in ../shared are not here")
    return path
