"""Random histories of a collection, on real directories. `LIFECYCLE_EXAMPLES=1000` runs more of them."""

import contextlib
import itertools
import os
import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from collection_changes import save_corrections
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from output_files import hash_file, list_files, read_manifest_rows
from PIL import Image

from albumen.pipeline import CannotStart, Collection, restore
from albumen.pipeline.export import export
from albumen.pipeline.verify import verify

NAMES = st.sampled_from(["a.png", "b.png", "c.png", "box/a.png", "box/d.png"])
INDEXES = st.integers(0, 4)


@dataclass
class ExpectedPhoto:
    stem: str
    review: str = ""
    turns: int = 0


class CollectionMachine(RuleBasedStateMachine):
    def __init__(self, workers):
        super().__init__()
        self.workers, self.counter, self.temporary_directory = workers, itertools.count(), tempfile.TemporaryDirectory()
        self.project = Path(self.temporary_directory.name, "project")
        self.source_hashes, self.photos, self.format, self.damaged_paths = {}, {}, "png", set()

    def teardown(self):
        self.temporary_directory.cleanup()

    @property
    def output(self):
        return self.project / "out"

    def restore_sources(self, **options):
        assert restore(self.project / "in", self.output, workers=self.workers, **options).succeeded

    @initialize()
    def create_collection(self):
        for name in ("a.png", "box/a.png"):
            self.write_source(name)
        self.restore_sources(colorize=False, format="png")
        self.run_job()

    @rule(name=NAMES)
    def write_source(self, name):
        """Add a source, or replace one. All have the same size in bytes."""
        (path := self.project / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(next(self.counter)).integers(0, 255, (8, 12, 3), np.uint8)
        Image.fromarray(pixels).save(path, compress_level=0)
        self.source_hashes[name] = hash_file(path)

    @rule(index=INDEXES, new_name=NAMES)
    def rename_source(self, index, new_name):
        """Swap the names if `new_name` is in use."""
        name, directory = sorted(self.source_hashes)[index % len(self.source_hashes)], self.project / "in"
        (directory / name).rename(directory / "swap")
        sha256 = self.source_hashes.pop(name)
        if new_name in self.source_hashes:
            (directory / new_name).rename(directory / name)
            self.source_hashes[name] = self.source_hashes[new_name]
        (directory / "swap").rename(directory / new_name)
        self.source_hashes[new_name] = sha256

    def select_photo(self, index):
        photos = [p for p in Collection(self.output).photos() if not p.is_replaced and p.source_sha256 in self.photos]
        return photos[index % len(photos)] if photos else None

    @rule(index=INDEXES)
    def corrupt_result(self, index):
        if photo := self.select_photo(index):
            os.truncate(photo.output_path, 20)
            self.damaged_paths.add(photo.restored.path)

    @rule(index=INDEXES, review=st.sampled_from(["", "keep", "reject"]), turns=st.integers(0, 1))
    def correct_photo(self, index, review, turns):
        if photo := self.select_photo(index):
            save_corrections(self.output, photo.source, review=review, turns=turns)
            self.photos[photo.source_sha256].review, self.photos[photo.source_sha256].turns = review, turns

    @rule(format_name=st.sampled_from(["png", "tiff"]))
    def change_setting(self, format_name):
        self.restore_sources(format=format_name)
        self.format = format_name
        self.check_results()

    @rule()
    def run_job(self):
        self.restore_sources()
        self.check_results()

    @rule(rename_count=st.integers(1, 3))
    def kill_job(self, rename_count):
        """Continue from a copy of the output directory taken just after a rename, which is what a kill leaves."""
        replace, counter, image = os.replace, itertools.count(1), self.project / "killed"

        def replace_and_copy(source, destination):
            replace(source, destination)
            if next(counter) == rename_count:
                for thread in threading.enumerate():
                    if thread.name == "scan":
                        thread.join()
                shutil.copytree(self.output, image, ignore=shutil.ignore_patterns("tmp"))

        with (
            mock.patch("os.replace", replace_and_copy),
            mock.patch("albumen.pipeline.filesystem.HIGH_LATENCY_SECONDS", 99),
        ):
            self.restore_sources()
        if image.exists():
            shutil.rmtree(self.output)
            image.rename(self.output)
            assert {f.path for f in verify(self.output).findings if f.role != "source"} <= self.damaged_paths
        self.run_job()

    @rule()
    def copy_project(self):
        self.project = shutil.copytree(self.project, self.project.with_name(f"copy{next(self.counter)}"))

    @rule()
    def lose_state_directory(self):
        shutil.rmtree(self.output / ".albumen")
        self.run_job()

    @rule()
    def export_photos(self):
        with contextlib.suppress(CannotStart):  # Nothing is left to export.
            result = export(self.output, destination := self.project / "shared", "folder", workers=self.workers)
            expected = {f"{photo.stem}_restored": photo for photo in self.photos.values() if photo.review != "reject"}
            exported = {
                name.rpartition(".")[0]: path for name, path in list_files(destination).items() if "_restored" in name
            }
            unrecorded = {
                photo.restored.path.rpartition(".")[0]
                for photo in Collection(self.output).photos()
                if photo.source_sha256 not in self.photos
            }
            assert (
                exported.keys() | {path.rpartition(".")[0] for path in result.problems} == expected.keys() | unrecorded
            )
            for stem in exported.keys() - unrecorded:
                assert Image.open(exported[stem]).size == ((8, 12) if expected[stem].turns else (12, 8))

    @rule()
    def verify_collection(self):
        photos = list(Collection(self.output).photos())
        damaged = {p.restored.path for p in photos if hash_file(p.output_path) != p.restored.sha256}
        report = verify(self.output)
        assert {finding.path for finding in report.findings if finding.role == "result"} == damaged
        lost = {
            photo.source
            for photo in photos
            if self.source_hashes.get(photo.source) != photo.source_sha256
            if not (photo.is_replaced and self.photos[photo.source_sha256].review == "reject")
        }
        assert bool(lost) == bool(report.unreached or any(finding.role == "source" for finding in report.findings))

    def check_results(self):
        rows = {row["source_sha256"]: row for row in read_manifest_rows(self.output)}
        assert len(rows) == len(read_manifest_rows(self.output))
        assert rows.keys() == {*self.photos, *self.source_hashes.values()}
        for sha256, row in rows.items():
            stem = row["output"].rpartition("_restored")[0]
            expected = self.photos.setdefault(sha256, ExpectedPhoto(stem))
            assert (stem, row["review"], row["colorizer"]) == (expected.stem, expected.review, "")
            assert (self.output / row["output"]).exists()
        for name, sha256 in self.source_hashes.items():
            row, path = rows[sha256], self.output / rows[sha256]["output"]
            assert (row["source"], row["status"], hash_file(path)) == (name, "done", row["output_sha256"])
            with Image.open(path) as image:
                assert (image.format.lower(), image.size) == (
                    self.format,
                    (8, 12) if self.photos[sha256].turns else (12, 8),
                )
        stems = {name.rpartition("_restored")[0] for name in list_files(self.output) if name != "manifest.csv"}
        assert stems == {photo.stem for photo in self.photos.values()}

    @invariant()
    def check_sources_are_unchanged(self):
        assert {name: hash_file(path) for name, path in list_files(self.project / "in").items()} == self.source_hashes


def test_any_history_keeps_every_photo_and_correction(workers):
    options = settings(
        max_examples=int(os.environ.get("LIFECYCLE_EXAMPLES", 12)),
        stateful_step_count=12,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(1)(lambda: CollectionMachine(workers)), settings=options)
