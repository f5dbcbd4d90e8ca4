"""The commands that train the color and matte heads, and write the backbone's graphs."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import Annotated

import numpy as np
import torch
import typer

from ...catalog.registry import BUILTIN
from ...networks.builtin.constants import DETAIL_SIZE, TOKEN_WIDTH
from ...networks.builtin.network import prepare_backbone
from ...runtimes.onnx_runtime import OnnxGraph
from ...weights import store
from ...weights.download import download_weights
from ..export import export_network
from . import examples, objectives, scenes
from .backbone_graph import write_backbone

logger = logging.getLogger(__name__)

WorkDirectory = Annotated[
    Path, typer.Option("--work", help="Holds the examples, the checkpoint and the result. A stopped run resumes.")
]
ViewCount = Annotated[int, typer.Option("--views", min=1, help="Differently cropped and aged copies of each photo.")]
PassCount = Annotated[int, typer.Option("--passes", min=1, help="Passes over all the copies.")]
ThreadCount = Annotated[int, typer.Option("--threads", min=1)]


def _download_backbone() -> None:
    download_weights(BUILTIN, lambda progress: None if progress.done else logger.info(progress.message), Event())


def load_backbone(thread_count: int) -> examples.Backbone:
    _download_backbone()
    graph = OnnxGraph(prepare_backbone(), thread_count)
    return lambda view: graph.run(gray=view[None, None])[0][0]


def _create_generator(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


class _HeadTrainer:
    def __init__(self, work_directory: Path, name: str, thread_count: int) -> None:
        torch.set_num_threads(thread_count)
        self._stem, self._backbone = work_directory / name, load_backbone(thread_count)

    def add_examples(self, name: str, source: Iterator[scenes.Scene], aged_rate: float, split: str = "train") -> None:
        logger.info("Caching %s", name)
        random = _create_generator(f"aging {name}")
        examples.cache_examples(self._stem / split, name, source, self._backbone, random, aged_rate)

    def train_head(self, pass_count: int) -> None:
        objective = objectives.OBJECTIVES[self._stem.name]
        training, held_out = (examples.open_examples(self._stem / split) for split in ("train", "held-out"))
        head = objectives.fit_head(objective, training, held_out, pass_count, self._stem)
        samples = {
            "tokens": torch.zeros(2, 1 + 9 * 11, TOKEN_WIDTH),
            "detail": torch.zeros(2, 1, 9 * DETAIL_SIZE, 11 * DETAIL_SIZE),
        }
        axes = {"tokens": (0, 1), "detail": (0, 2, 3)}
        export_network(head, samples, objective.output_names, self._stem.with_suffix(".onnx"), axes)
        logger.info("Wrote %s", self._stem.with_suffix(".onnx"))


def _split_photos(directories: list[Path] | None) -> tuple[list[Path], list[Path]]:
    """Return the training photos and the held-out photos."""
    paths = scenes.list_photos(directories or [])
    if directories and not paths:
        raise typer.BadParameter(f"There are no photos in {', '.join(map(str, directories))}.")
    return [path for path in paths if not examples.is_held_out(path)], list(filter(examples.is_held_out, paths))


def train_color_head(
    directories: list[Path],
    work_directory: WorkDirectory,
    view_count: ViewCount = 3,
    pass_count: PassCount = 3,
    thread_count: ThreadCount = 2,
) -> None:
    """Train the colour head on folders of colour photos."""
    training, held_out = _split_photos(directories)
    trainer = _HeadTrainer(work_directory, "colour", thread_count)
    trainer.add_examples("plain", examples.generate_plain_scenes(held_out), 0, "held-out")
    for name in (f"photos{index}" for index in range(view_count)):
        trainer.add_examples(name, examples.generate_color_scenes(training, _create_generator(name)), 0.5)
    trainer.train_head(pass_count)


def train_matte_head(
    work_directory: WorkDirectory,
    subjects: Annotated[list[Path] | None, typer.Option(help="Photos, each with its mask as NAME.png.")] = None,
    people: Annotated[list[Path] | None, typer.Option(help="Masked standing people, for groups.")] = None,
    places: Annotated[list[Path] | None, typer.Option(help="Empty places, as the groups' backgrounds.")] = None,
    view_count: ViewCount = 8,
    composite_count: Annotated[int, typer.Option("--composites", min=0, help="Portraits and groups to make.")] = 3000,
    pass_count: PassCount = 4,
    thread_count: ThreadCount = 2,
) -> None:
    """Train the matte head on masked photos."""
    if not (subjects or people) or bool(people) != bool(places):
        raise typer.BadParameter("Give --subjects, or --people with --places, or all three.")
    training, held_out = _split_photos(subjects)
    trainer = _HeadTrainer(work_directory, "matte", thread_count)
    trainer.add_examples("plain", examples.generate_plain_scenes(held_out), 0, "held-out")
    for name in (f"subjects{index}" for index in range(view_count)):
        trainer.add_examples(name, examples.generate_matte_scenes(training, _create_generator(name)), 0.5)
    if people:
        paths = _split_photos(people)[0], _split_photos(places)[0]
        groups = examples.generate_people_scenes(*paths, composite_count, _create_generator("people"))
        trainer.add_examples("people", groups, 0.7)
    trainer.train_head(pass_count)


def write_backbone_graphs(work_directory: WorkDirectory) -> None:
    """Write the backbone's two graphs, which hold no weights."""
    _download_backbone()
    work_directory.mkdir(parents=True, exist_ok=True)
    for name, is_quantized in (("backbone", False), ("backbone-int8", True)):
        write_backbone(store.get_weights_path(BUILTIN), work_directory / f"{name}.onnx", is_quantized=is_quantized)
