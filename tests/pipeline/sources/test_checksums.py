import hashlib
import os

import bagit
import pytest
from output_files import read_failures, read_rows_by_source
from synthetic_scans import create_scans

from albumen.pipeline import restore
from albumen.pipeline.sources.checksums import ChecksumIndex

MD5, SHA1, SHA256 = (hashlib.new(name, b"scan").hexdigest() for name in ("md5", "sha1", "sha256"))


def index_directory(root):
    index = ChecksumIndex()
    for directory, _, names in root.walk():
        index.add_directory(directory, names)
    return index


@pytest.fixture
def scan_path(tmp_path):
    (path := tmp_path / "delivery" / "Box 1" / "café (2).tif").parent.mkdir(parents=True)
    path.write_bytes(b"scan")
    return path


@pytest.mark.parametrize(
    ("list_name", "text", "encoding"),
    [
        ("all.md5", f"{MD5}  Box 1/café (2).tif\n", "utf-8"),
        ("ALL.MD5", f"; made by a tool\r\n\r\n{MD5.upper()} *Box 1\\café (2).tif\r\n", "utf-8-sig"),
        ("SHA256SUMS", f"{SHA256}  ./box 1/CAFE\u0301 (2).TIF", "utf-8"),
        ("all.sha1", f"SHA1 (Box 1/café (2).tif) = {SHA1}\n", "utf-8"),
        ("all.sha256", f"SHA2-256(delivery/Box 1/café (2).tif)= {SHA256}\n", "utf-8"),
        ("md5sum.txt", f"Box 1/café (2).tif\t{MD5}\n", "utf-8"),
        ("all.md5", f"{MD5} *D:\\Jobs\\17\\Box 1\\café (2).tif\r\n", "utf-8"),
        (
            "all.sha256",
            f"Algorithm Hash Path\r\n--- --- ---\r\nSHA256  {SHA256}  D:\\x\\Box 1\\café (2).tif \r\n",
            "utf-16",
        ),
        ("Box 1/café (2).tif.md5", MD5, "utf-8"),
        ("Box 1/café (2).sha1", f"{SHA1}\r\n", "utf-8"),
        ("Box 1/café (2).tif.md5", f"{MD5}  its former name.tif\n", "utf-8"),
        ("Box 1/x.md5", f"MD5 hash of café (2).tif:\r\n{MD5}\r\nCertUtil: -hashfile command completed.\r\n", "utf-8"),
    ],
)
def test_lists_are_read_as_tools_write_them(scan_path, list_name, text, encoding):
    (root := scan_path.parents[1]).joinpath(list_name).write_bytes(text.encode(encoding))
    index = index_directory(root)
    [checksum] = index.get_checksums(scan_path)
    assert checksum.digest == hashlib.new(checksum.algorithm, b"scan").hexdigest()
    assert not index.pop_notices() and not index.find_missing_files([root])


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")
def test_escaped_names_are_unescaped(tmp_path):
    (tmp_path / "a\\b\nc.tif").touch()
    (tmp_path / "all.md5").write_text(f"\\{MD5}  a\\\\b\\nc.tif\n")
    assert index_directory(tmp_path).get_checksums(tmp_path / "a\\b\nc.tif")


def test_missing_file_is_not_confused_with_its_namesake(scan_path):
    (scan_path.parent / "all.md5").write_text(f"{MD5}  Box 2/café (2).tif\nnot a checksum\n", "utf-8")
    index = index_directory(scan_path.parent)
    assert not index.get_checksums(scan_path) and "line 2" in index.pop_notices()[0]
    assert list(index.find_missing_files([scan_path.parent])) == [scan_path.parent / "Box 2" / scan_path.name]


def test_mismatch_fails_alone_and_a_missing_file_is_reported(tmp_path):
    paths = create_scans(tmp_path / "in" / "box", 3)
    digests = [hashlib.md5(paths[0].read_bytes()).hexdigest(), MD5]
    lines = [f"{digests[0]}  box/000.jpg", f"{digests[1]}  box/001.jpg", f"{MD5}  box/lost.jpg"]
    (tmp_path / "in" / "delivery.md5").write_text("\n".join(lines))
    assert not restore(tmp_path / "in", tmp_path / "out", colorize=False).succeeded
    failures, rows = read_failures(tmp_path / "out"), read_rows_by_source(tmp_path / "out")
    assert failures.keys() == {"box/001.jpg", "box/lost.jpg"} and not rows["box/001.jpg"]["output"]
    assert "mismatch" in failures["box/001.jpg"] and "missing" in failures["box/lost.jpg"]
    assert (rows["box/000.jpg"]["fixity"], rows["box/002.jpg"]["fixity"]) == ("md5", "")
    assert restore(tmp_path / "in", tmp_path / "unchecked", colorize=False, checksums=False).succeeded


@pytest.mark.filterwarnings("ignore::DeprecationWarning:bagit")
@pytest.mark.parametrize("source_name", ["", "data/box"])
def test_source_bag_is_checked(tmp_path, source_name):
    create_scans(tmp_path / "bag" / "box", 2)
    bagit.make_bag(str(tmp_path / "bag"))
    with (tmp_path / "bag" / "data" / "box" / "001.jpg").open("ab") as file:
        file.write(b"\0")
    summary = restore(tmp_path / "bag" / source_name, tmp_path / "out", colorize=False)
    assert summary.counts.done == 1 and [photo.source[-7:] for photo in summary.failures] == ["001.jpg"]
