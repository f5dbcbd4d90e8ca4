"""ExifTool, the tests' independent reader and writer of metadata. One process serves them all."""

import atexit
import functools
import json
import shutil
import subprocess

import pytest

DESCRIPTIVE_TAGS = {
    "ExifIFD:DateTimeOriginal": "1952:06:01 12:00:00",
    "IFD0:ImageDescription": "Babcia w Łodzi, 外婆",
    "IFD0:Artist": "Zakład Fotograficzny",
    "IFD0:Copyright": "© The family",
    "IPTC:Caption-Abstract": "Babcia w Łodzi, 外婆",
    "IPTC:Keywords": ["ślub", "1952"],
    "XMP-dc:Description": "Babcia w Łodzi, 外婆",
    "XMP-dc:Creator": "Zakład Fotograficzny",
    "XMP-dc:Rights": "© The family",
    "XMP-dc:Subject": ["ślub", "1952"],
}
LOCATION_TAGS = {
    "GPS:GPSLatitude": 51.75,
    "IPTC:City": "Placeville",
    "IPTC:Sub-location": "Placeville church",
    "XMP-photoshop:City": "Placeville",
    "XMP-iptcCore:Location": "Placeville church",
    "XMP-iptcExt:LocationShownCity": "Placeville",
    "XMP-exif:GPSLongitude": 19.5,
}


@functools.cache
def _start_process():
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")
    command = ["exiftool", "-stay_open", "True", "-@", "-"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    atexit.register(process.communicate, b"-stay_open\nFalse\n")
    return process


def run_command(*arguments):
    process = _start_process()
    process.stdin.write("".join(f"{argument}\n" for argument in (*arguments, "-execute")).encode())
    process.stdin.flush()
    return b"".join(
        iter(lambda: process.stdout.readline().replace(b"{ready}\r\n", b"{ready}\n"), b"{ready}\n")
    ).decode()


def read_tags(path):
    """By group and name, such as `IFD0:Artist`, with numbers as numbers."""
    [tags] = json.loads(run_command("-json", "-a", "-G1", "-n", "-validate", "-all", "-m", path))
    return {key: list(map(str, value)) if isinstance(value, list) else value for key, value in tags.items()}


def write_tags(path, values, *, utf8=True):
    arguments = [
        f"-{key}={item}" for key, value in values.items() for item in (value if type(value) is list else [value])
    ]
    marker = ["-IPTC:CodedCharacterSet=\x1b%G"] if utf8 and any(key.startswith("IPTC") for key in values) else []
    assert "1 image files updated" in run_command("-overwrite_original", "-n", "-m", *marker, *arguments, path)
