# The PyInstaller spec for Linux, Windows and macOS. build.py passes it the directory of generated files.
import re
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules, copy_metadata

icon, has_cuda = str(Path(sys.argv[1], "albumen.png")), bool(find_spec("nvidia"))
project_directory = Path(SPECPATH).parent
# Readers, writers, networks and export kinds are imported by name, so every module is listed.
modules = [
    ".".join(["albumen", *path.relative_to(project_directory).with_suffix("").parts]).removesuffix(".__init__")
    for package in ("app", "control", "models", "pipeline")
    for path in (project_directory / package).rglob("*.py")
]
excluded_packages = ("albumen.models.training", "albumen.pipeline.executors.cluster")

analysis = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    binaries=collect_dynamic_libs("nvidia", search_patterns=["*.dll", "*.so*"]) if has_cuda else [],
    datas=[
        *collect_data_files("albumen.assets"),
        *copy_metadata("albumen", recursive=True),
        (str(Path(sys.argv[1], "backbone.safetensors")), "."),
    ],
    hiddenimports=[
        *(name for name in modules if not name.startswith(excluded_packages)),
        *collect_submodules("imagecodecs"),
        *collect_submodules("huggingface_hub.utils"),
    ],
    excludes=[*excluded_packages, "torch", "tkinter", "hf_xet", "pip", "setuptools"],
)
if not has_cuda:
    analysis.binaries = [entry for entry in analysis.binaries if not re.search("providers_(cuda|tensorrt)", entry[0])]
# Qt and Python can each bring a library of one name, such as libexpat, and Python may need its own newer copy.
analysis.binaries = [
    (name, str(path) if kind == "BINARY" and (path := Path(sys.base_prefix, "lib", name)).is_file() else source, kind)
    for name, source, kind in analysis.binaries
]

code = PYZ(analysis.pure)
programs = [EXE(code, analysis.scripts, exclude_binaries=True, name="albumen", icon=icon)]
if sys.platform != "linux":
    # A second program with no console, for opening the window by a double click.
    programs.append(EXE(code, analysis.scripts, exclude_binaries=True, name="Albumen Window", icon=icon, console=False))
collection = COLLECT(*programs, analysis.binaries, analysis.datas, name="Albumen")
if sys.platform == "darwin":
    BUNDLE(
        collection,
        name="Albumen.app",
        icon=icon,
        version=version("albumen"),
        info_plist={"CFBundleExecutable": "Albumen Window", "LSBackgroundOnly": False, "NSHighResolutionCapable": True},
    )
