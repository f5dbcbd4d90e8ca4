"""Files that ship with Albumen: the icon, the built-in model's graphs and heads, and the sample photos."""

from pathlib import Path

FOLDER = Path(__file__).parent
SAMPLES = FOLDER / "samples"
