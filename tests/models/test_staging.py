"""Staging to a real RAM disk. Only the store's measured speed is replaced, so that a copy is beneficial."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from albumen.control import disks
from albumen.models.weights import staging


@pytest.fixture
def weights(tmp_path, monkeypatch):
    if not Path("/dev/shm").is_dir() or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second disk here")
    monkeypatch.setenv("ALBUMEN_HOME", str(tmp_path))
    (path := tmp_path / "weights.onnx").write_bytes(os.urandom(2_000_000))
    measure = disks.measure_read_speed
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ram_directory:
        monkeypatch.setattr(
            disks, "list_local_directories", lambda include_ram_disks: [Path(ram_directory)] * include_ram_disks
        )
        monkeypatch.setattr(disks, "measure_read_speed", lambda file: 1e6 if file == path else measure(file))
        monkeypatch.setattr(staging, "RESERVED_BYTES", 0)
        yield path


def test_ram_disk_is_opt_in(weights):
    assert "no other local disk" in staging.stage_files([weights]).decisions[weights]
    assert staging.get_fastest_copy(weights) == weights
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: staging.stage_files([weights], ram_disk=True), range(3)))
    copy = staging.get_fastest_copy(weights)
    assert copy != weights and copy.read_bytes() == weights.read_bytes()
    assert list(copy.parent.iterdir()) == [copy] and copy.parent.stat().st_mode & 0o077 == 0
    staging.stage_files([weights], ram_disk=False)
    assert not copy.exists()


@pytest.mark.parametrize(
    "corrupt_copy", [lambda copy: copy.write_bytes(bytes(2_000_000)), lambda c: shutil.rmtree(c.parent)]
)
def test_corrupt_copy_is_ignored_and_repaired(weights, corrupt_copy):
    staging.stage_files([weights], ram_disk=True)
    corrupt_copy(staging.get_fastest_copy(weights))
    assert staging.get_fastest_copy(weights) == weights
    staging.stage_files([weights])
    assert (
        staging.get_fastest_copy(weights) != weights
        and staging.get_fastest_copy(weights).read_bytes() == weights.read_bytes()
    )


def test_changed_weights_replace_stale_copy(weights):
    staging.stage_files([weights], ram_disk=True)
    stale = staging.get_fastest_copy(weights)
    weights.write_bytes(os.urandom(3_000_000))
    assert staging.get_fastest_copy(weights) == weights
    staging.stage_files([weights])
    assert not stale.exists() and staging.get_fastest_copy(weights).stat().st_size == 3_000_000


def test_staging_is_skipped_without_speedup_or_free_space(weights, monkeypatch):
    monkeypatch.setattr(staging, "RESERVED_BYTES", 1 << 60)
    assert "enough free space" in staging.stage_files([weights], ram_disk=True).decisions[weights]
    weights.write_bytes(bytes(1000))
    assert "much faster" in staging.stage_files([weights]).decisions[weights]
