"""The directory of the settings, the saved queue and the model store."""

import os
from pathlib import Path

import platformdirs


def get_home_directory() -> Path:
    return Path(os.environ.get("ALBUMEN_HOME") or platformdirs.user_data_dir("albumen", appauthor=False)).absolute()
