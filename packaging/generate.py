"""Generate the bundle's icon and license notices, and fetch its backbone. Runs in the build's environment."""

import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from PySide6.QtGui import QGuiApplication, QIcon

from albumen import assets
from albumen.models import library
from albumen.models.catalog.registry import BUILTIN
from albumen.models.weights import store

ASSET_DIRECTORY = Path(assets.__file__).parent
EXCLUDED_PACKAGES = {"albumen", "altgraph", "pip", "pyinstaller-hooks-contrib", "setuptools"}
LICENSE_PATTERN = re.compile(r"licen[cs]e|copying|notice|credits", re.IGNORECASE)


def generate_notices() -> Iterator[str]:
    yield Path(__file__).with_name("notices.txt").read_text("utf-8")
    for path in sorted(ASSET_DIRECTORY.rglob("*")):
        if LICENSE_PATTERN.search(path.name):
            yield f"{path.relative_to(ASSET_DIRECTORY).as_posix()}\n\n{path.read_text('utf-8')}"
    for directory in (sysconfig.get_path("stdlib"), sys.base_prefix):
        yield from (f"Python\n\n{path.read_text('utf-8')}" for path in Path(directory).glob("LICENSE.txt"))
    for package in sorted(metadata.distributions(), key=lambda package: package.name.lower()):
        if package.name.lower().replace("_", "-") not in EXCLUDED_PACKAGES:
            fields = package.metadata.json
            license_name = str(fields.get("license_expression") or fields.get("license") or "see below").splitlines()[0]
            files = [file for file in package.files or () if LICENSE_PATTERN.search(str(file))]
            paths = [Path(file.locate()) for file in files if file.suffix not in (".py", ".pyc", ".pyi", ".so")]
            title = "\n".join([f"{package.name} {package.version}: {license_name}", *fields.get("project_url", ())])
            yield "\n\n".join([title, *(path.read_text("utf-8", "replace") for path in paths)])


def main(output_directory: Path) -> None:
    output_directory.mkdir()
    (output_directory / "THIRD-PARTY-NOTICES.txt").write_text(f"\n\n{'=' * 78}\n".join(generate_notices()), "utf-8")
    application = QGuiApplication(["icon", "-platform", "offscreen"])
    if not QIcon(str(ASSET_DIRECTORY / "icon.svg")).pixmap(512).save(str(output_directory / "albumen.png")):
        raise SystemExit("The icon could not be rendered.")
    application.shutdown()
    library.install_model(BUILTIN.name)
    shutil.copy(store.get_published_path(BUILTIN), output_directory / "backbone.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
