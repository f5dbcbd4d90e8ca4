"""Build the stand-alone application into dist/: `uv run --no-project packaging/build.py`."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

PACKAGING_DIRECTORY = Path(__file__).parent.resolve()
PROJECT_DIRECTORY = PACKAGING_DIRECTORY.parent
WORK_DIRECTORY = PROJECT_DIRECTORY / "build" / "bundle"
GENERATED_DIRECTORY = WORK_DIRECTORY / "generated"


def build_bundle(include_cuda: bool) -> Path:
    # A fresh environment and build directory keep other packages and deleted modules out of the bundle.
    shutil.rmtree(WORK_DIRECTORY.parent, ignore_errors=True)
    venv.create(WORK_DIRECTORY / "environment", with_pip=True)
    python = WORK_DIRECTORY / "environment" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    requirement = f"{PROJECT_DIRECTORY}[gpu]" if include_cuda else PROJECT_DIRECTORY
    for arguments in (
        ["-m", "pip", "install", "--quiet", "--no-compile", "pyinstaller>=6.22", requirement],
        [PACKAGING_DIRECTORY / "generate.py", GENERATED_DIRECTORY],
        ["-m", "PyInstaller", "--log-level=WARN", PACKAGING_DIRECTORY / "albumen.spec", "--", GENERATED_DIRECTORY],
    ):
        subprocess.run([python, *arguments], check=True, cwd=WORK_DIRECTORY)
    bundle_directory = WORK_DIRECTORY / "dist" / "Albumen"
    if sys.platform == "darwin":
        shutil.rmtree(bundle_directory)
        bundle_directory.mkdir()
        bundle_directory.with_suffix(".app").rename(bundle_directory / "Albumen.app")
    return bundle_directory


def run_demo(bundle_directory: Path) -> None:
    """A missing module or a mismatched library shows only at run time."""
    name = "Albumen.app/Contents/MacOS/albumen" if sys.platform == "darwin" else "albumen"
    command = [bundle_directory / name, "demo", "--offline", "-o", WORK_DIRECTORY / "demo"]
    subprocess.run(command, check=True, env=os.environ | {"ALBUMEN_HOME": str(WORK_DIRECTORY / "home")})


def copy_documents(bundle_directory: Path) -> None:
    paths = [GENERATED_DIRECTORY / "THIRD-PARTY-NOTICES.txt", PROJECT_DIRECTORY / "LICENSE"]
    if sys.platform == "linux":
        paths += [GENERATED_DIRECTORY / "albumen.png"]
        paths += [PACKAGING_DIRECTORY / name for name in ("albumen.desktop", "add-to-menu.sh")]
    for path in paths:
        shutil.copy(path, bundle_directory)
    shutil.copytree(PROJECT_DIRECTORY / "docs", bundle_directory / "docs")


def create_archive(bundle_directory: Path, name_suffix: str) -> Path:
    version = tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    name = f"Albumen-{version}-{platform.system().lower()}-{platform.machine().lower()}{name_suffix}"
    # Tar preserves the symbolic links between libraries, which a Windows bundle does not have.
    archive_format = "zip" if sys.platform == "win32" else "gztar"
    base_name = str(PROJECT_DIRECTORY / "dist" / name)
    return Path(shutil.make_archive(base_name, archive_format, bundle_directory.parent, bundle_directory.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", action="store_true", help="add NVIDIA's libraries, about 2 GB")
    include_cuda = parser.parse_args().cuda
    copy_documents(bundle_directory := build_bundle(include_cuda))
    run_demo(bundle_directory)
    archive_path = create_archive(bundle_directory, "-cuda" if include_cuda else "")
    print(f"{archive_path} ({archive_path.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
