"""Windows' refused renames and macOS's F_FULLFSYNC are simulated."""

import errno
import os
import sys

import pytest

from albumen.control import durability


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "state.json").write_text("old")
    return path


def refuse_renames(monkeypatch, refusal_count):
    errors, replace = [PermissionError(errno.EACCES, "Access is denied")] * refusal_count, os.replace

    def replace_or_refuse(source, destination):
        if errors:
            raise errors.pop()
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_or_refuse)
    monkeypatch.setattr(durability, "RETRY_DELAYS", (0, 0, 0))


@pytest.mark.parametrize("content", ["né", "né".encode(), [b"n", "é".encode()]])
def test_refused_rename_is_retried(path, monkeypatch, content):
    refuse_renames(monkeypatch, 3)
    durability.write_file_atomically(path, content)
    assert path.read_bytes() == "né".encode() and list(path.parent.iterdir()) == [path]


def test_permanently_refused_rename_keeps_old_file(path, monkeypatch):
    refuse_renames(monkeypatch, 4)
    with pytest.raises(PermissionError):
        durability.write_file_atomically(path, "new")
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_interrupted_write_keeps_old_file(path):
    with pytest.raises(KeyboardInterrupt), durability.open_atomically(path) as file:
        file.write(b"partial")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_mode_applies_before_content_is_written(path):
    with durability.open_atomically(path, mode=0o600) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("is_supported", "expected"), [(True, ["F_FULLFSYNC"]), (False, ["F_FULLFSYNC", "fsync"])])
def test_macos_uses_full_sync_where_supported(monkeypatch, is_supported, expected):
    fcntl, calls = pytest.importorskip("fcntl"), []

    def record_command(descriptor, command):
        calls.append(command)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", "F_FULLFSYNC", raising=False)
        patch.setattr(fcntl, "fcntl", record_command)
        patch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
        durability.sync_file(0)
    assert calls == expected
