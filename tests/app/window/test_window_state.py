import os
import random
import unicodedata
from pathlib import Path

import pytest
from PySide6.QtCore import QPointF, QSizeF

from albumen.app.window.state.batches import Batch, BatchQueue, propose_output_directory
from albumen.app.window.state.crop import CropBox
from albumen.app.window.state.edits import reset_print_outlines, set_print_outlines
from albumen.app.window.state.gallery import Gallery
from albumen.app.window.state.state_files import read_state_file, write_state_file
from albumen.app.window.state.tile import SourceTiles, Tile
from albumen.app.window.tile_text import format_failure
from albumen.app.window.viewer.viewport import Viewport
from albumen.assets import SAMPLES
from albumen.pipeline import ColourHint, Corrections, Recipe
from albumen.pipeline.geometry import Geometry

SQUARE = ((0.1, 0.1), (0.4, 0.1), (0.4, 0.4), (0.1, 0.4))


def create_tile(name, part="", **fields):
    return Tile(f"/{name}", part, f"/{name}", name, **fields)


def create_result(name, part="", **fields):
    return create_tile(name, part, **{"status": "done", "photo_id": name, "restored_path": "x.jpg"} | fields)


def test_saved_queue_preserves_undecodable_names_and_stops_running_batches(tmp_path):
    source = Path(os.fsdecode(b"/zdj\xeacia") if os.name == "posix" else "/zdjęcia")
    queue = BatchQueue([Batch((source,), tmp_path, Recipe(dust=True), "running")])
    write_state_file(tmp_path / "queue.json", queue.to_dict())
    [batch] = read_state_file(tmp_path / "queue.json", BatchQueue.from_dict).batches
    assert (batch.sources, batch.recipe, batch.state) == ((source,), Recipe(dust=True), "stopped")
    assert [path.name for path in tmp_path.iterdir()] == ["queue.json"]


def test_proposed_output_is_a_sibling_of_the_sources_but_outside_the_installation(tmp_path):
    assert propose_output_directory([tmp_path / "a.jpg"], "restored") == tmp_path.with_name(f"{tmp_path.name} restored")
    assert not propose_output_directory([SAMPLES], "restored").is_relative_to(SAMPLES.parent)


def test_late_listing_does_not_replace_job_results():
    gallery, decomposed_name = Gallery(), unicodedata.normalize("NFD", "aÉté")
    gallery.replace_sources(
        [SourceTiles((create_tile("b", status="failed"),), {}), SourceTiles((create_result("b"),), {})]
    )
    gallery.merge_sources(SourceTiles((create_tile(name),), {}) for name in (decomposed_name, "b"))
    assert [tile.status for tile in gallery.list_tiles()] == ["waiting", "done"] and not gallery.count_tiles("failed")
    for query in ("éT", "ete"):
        assert [tile.source_name for tile in gallery.list_tiles(query=query)] == [decomposed_name]


def test_sheet_is_not_counted_and_keeping_clears_flags():
    gallery, flagged_print = Gallery(), create_result("a", "print1", flags=("no-subject",))
    gallery.replace_sources(
        [SourceTiles((create_result("a", flags=("sheet",), outlines=(SQUARE,)), flagged_print), {})]
    )
    assert [gallery.count_tiles(name) for name in ("all", "unreviewed", "flagged", "auxiliary")] == [1, 1, 1, 1]
    gallery.set_source_corrections(flagged_print, {"print1": Corrections(review="keep")})
    assert [gallery.count_tiles(name) for name in ("kept", "unreviewed", "flagged")] == [1, 0, 0]


def test_renamed_source_moves_its_tile_and_a_replaced_source_keeps_its_own():
    gallery = Gallery()
    tiles = create_result("a"), create_result("b", photo_id="a"), create_result("b", photo_id="new")
    gallery.replace_sources(SourceTiles((tile,), {}) for tile in tiles[:2])
    assert gallery.list_tiles() == [tiles[1]]
    gallery.replace_sources(SourceTiles((tile,), {}) for tile in (tiles[2], tiles[1]._replace(source_key="a")))
    assert sorted(tile.photo_id for tile in gallery.list_tiles()) == ["a", "new"]


def test_new_print_inherits_only_the_marks_inside_it_and_other_pages_are_unchanged():
    hints = tuple(ColourHint(point=point, colour=(1, 2, 3)) for point in ((0.2, 0.2), (0.8, 0.8)))
    parts = {"": Corrections(hints=hints, warmth=0.5), "p2_print1": Corrections(hints=hints)}
    edited = set_print_outlines(parts, "", Geometry(source_size=(100, 100)), [SQUARE], [None])
    assert (edited["print1"].hints, edited["print1"].warmth, edited["print1"].outlines) == (hints[:1], 0.5, None)
    assert reset_print_outlines(edited, "").keys() == parts.keys() and edited["p2_print1"] == parts["p2_print1"]


@pytest.mark.parametrize("seed", range(5))
def test_crop_box_stays_inside_the_photo_and_round_trips(seed):
    generator = random.Random(seed)
    box = CropBox.from_outline(None, complex(generator.randint(200, 900), generator.randint(200, 900)))
    for _ in range(40):
        offset, sides = (
            complex(generator.uniform(-400, 400), generator.uniform(-400, 400)),
            generator.choices((-1, 1), k=2),
        )
        box = generator.choice(
            [
                box.move_box(offset),
                box.move_handle(*sides, offset, None),
                box.rotate_photo(round(generator.uniform(-45, 45), 1)),
                constrained := box.apply_aspect_ratio(1.5).move_handle(sides[0], 0, offset, 1.5),
            ]
        )
        assert constrained.size.real / constrained.size.imag == pytest.approx(1.5)
        assert all(-1e-4 <= value <= 1 + 1e-4 for corner in box.to_outline() or () for value in corner)
        restored = CropBox.from_outline(box.to_outline(), box.photo_size)
        assert (restored.center, restored.size, restored.angle) == pytest.approx(
            (box.center, box.size, box.angle), abs=0.5
        )


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("It is cut off (libjpeg (2): EOF). Copy it again (soon).", "It is cut off. Copy it again."),
        ("scan (1).jpg cannot be read.", "scan (1).jpg cannot be read."),
    ],
)
def test_failure_message_omits_decoder_details(message, expected):
    assert format_failure(message) == expected


def test_actual_size_uses_device_pixels_and_keeps_the_anchor_fixed():
    viewport, anchor = Viewport(), QPointF(300, 200)
    viewport.photo_size, viewport.canvas_size, viewport.device_pixel_ratio = QSizeF(6000, 4000), QSizeF(900, 600), 2
    point = viewport.map_to_photo(anchor)
    viewport.set_zoom(1, anchor)
    assert viewport.photo_bounds.width() == 3000 and viewport.map_to_photo(anchor) == pytest.approx(point, abs=1e-3)
    viewport.pan_photo(QPointF(1e5, 1e5))
    assert viewport.photo_bounds.topLeft() == QPointF(0, 0)
