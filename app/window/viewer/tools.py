"""The tools that turn clicks and drags on the canvas into corrections."""

import math
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPainterPathStroker, QPen, QPolygonF

from ....pipeline import ColourHint, Corrections, MatteMark, Stroke
from ....pipeline.geometry import Point
from ..state.edits import is_inside_frame
from ..text import tr
from .palette import Palette

if TYPE_CHECKING:
    from .viewer import Viewer

HIT_RADIUS = 13
"""In canvas pixels."""
_SHADOW_COLOR = QColor(0, 0, 0, 110)
_REPAIR_COLOR_TABLE = [QColor(255, 0, 170, 190 if value else 0).rgba() for value in range(256)]


def measure_distance(first: QPointF, second: QPointF) -> float:
    return math.hypot(first.x() - second.x(), first.y() - second.y())


def paint_circle(painter: QPainter, center: QPointF, radius: float, fill_color: QColor | None = None) -> None:
    """The white outline has a dark edge, so that it is visible on any photo."""
    painter.setBrush(fill_color or Qt.BrushStyle.NoBrush)
    for pen in (QPen(_SHADOW_COLOR, 4), QPen(QColor("white"), 2)):
        painter.setPen(pen)
        painter.drawEllipse(center, radius, radius)


class Tool:
    """The base class. Every `position` is in canvas coordinates."""

    help_text = ""
    preview_overrides: dict[str, object] | None = None
    """See `PreviewLoader.overrides`."""
    edits_cutout = supports_sheets = False
    image_rotation = 0.0
    """The clockwise angle in degrees at which the canvas paints the photo."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._viewport = viewer, viewer.canvas.viewport

    def handle_press(self, position: QPointF) -> None: ...

    def handle_drag(self, position: QPointF) -> None: ...

    def handle_release(self, position: QPointF) -> None: ...

    def paint_overlay(self, painter: QPainter, pointer: QPointF | None) -> None: ...


class ColorTool(Tool):
    help_text = tr("Click something, such as a dress, and choose its true colour.")

    def __init__(self, viewer: Viewer, palette: Palette) -> None:
        super().__init__(viewer)
        self._palette = palette
        self._pending_point: Point = 0, 0

    def handle_release(self, position: QPointF) -> None:
        """A click on an existing hint changes or removes it."""
        hints, geometry = self._viewer.result_corrections.hints, self._viewer.photo_geometry
        distances = [measure_distance(self._viewport.map_to_canvas(hint.point), position) for hint in hints]
        hit_index = next((index for index, distance in enumerate(distances) if distance < HIT_RADIUS), None)
        point = self._viewport.map_to_photo(position) if hit_index is None else hints[hit_index].point

        def apply_color(color: QColor | None) -> None:
            added = [ColourHint(point=point, colour=(color.red(), color.green(), color.blue()))] if color else []

            def replace_hint(corrections: Corrections) -> Corrections:
                other_hints = tuple(hint for index, hint in enumerate(corrections.hints) if index != hit_index)
                return corrections.replace(hints=other_hints).add_marks(geometry, hints=added)

            self._viewer.edit_photo(replace_hint)

        if is_inside_frame(point):
            self._pending_point = point
            self._palette.request_color(position, apply_color, is_removable=hit_index is not None)

    def paint_overlay(self, painter: QPainter, pointer: QPointF | None) -> None:
        for hint in self._viewer.result_corrections.hints:
            if is_inside_frame(hint.point):
                paint_circle(painter, self._viewport.map_to_canvas(hint.point), 8, QColor(*hint.colour))
        if self._palette.isVisible():
            paint_circle(painter, self._viewport.map_to_canvas(self._pending_point), 8)


class BrushTool(Tool):
    """Appends strokes to the correction `field_name`. The radius is in canvas pixels, so zooming in refines it."""

    field_name, stroke_color = "", QColor(255, 255, 255, 140)

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._positions: list[QPointF] = []

    def create_stroke(self, points: tuple[Point, ...], radius: float) -> Stroke:
        return Stroke(points=points, radius=radius)

    def add_stroke(self, corrections: Corrections, stroke: Stroke) -> Corrections:
        return corrections.add_marks(self._viewer.photo_geometry, **{self.field_name: [stroke]})

    def handle_press(self, position: QPointF) -> None:
        self._positions = [position]

    def handle_drag(self, position: QPointF) -> None:
        if self._positions and measure_distance(position, self._positions[-1]) >= 4:
            self._positions.append(position)

    def handle_release(self, position: QPointF) -> None:
        points, self._positions = tuple(map(self._viewport.map_to_photo, self._positions)), []
        if any(map(is_inside_frame, points)):
            bounds = self._viewport.photo_bounds
            stroke = self.create_stroke(
                points, min(1, self._viewer.brush_radius / max(bounds.width(), bounds.height()))
            )
            self._viewer.edit_photo(lambda corrections: self.add_stroke(corrections, stroke))

    def paint_overlay(self, painter: QPainter, pointer: QPointF | None) -> None:
        if len(self._positions) > 1:
            style = Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
            painter.setPen(QPen(self.stroke_color, 2 * self._viewer.brush_radius, *style))
            painter.drawPolyline(QPolygonF(self._positions))
        if pointer is not None:
            paint_circle(painter, pointer, self._viewer.brush_radius)


class HealTool(BrushTool):
    help_text = tr("Paint over a tear or a spot to fill it in. Zoom in for fine work.")
    field_name = "heals"


class RevertTool(BrushTool):
    help_text = tr("Everything that was filled in shows in pink. Paint over a repair to take it back.")
    field_name, preview_overrides = "reverts", {}

    def add_stroke(self, corrections: Corrections, stroke: Stroke) -> Corrections:
        """`reverts` apply only to automatic repairs, so a heal stroke that `stroke` touches is removed."""
        area, heals = self._create_area(stroke), self._viewer.result_corrections.heals
        kept_heals = (
            heal
            for heal, shown in zip(corrections.heals, heals, strict=True)
            if not area.intersects(self._create_area(shown))
        )
        return super().add_stroke(corrections.replace(heals=tuple(kept_heals)), stroke)

    def _create_area(self, stroke: Stroke) -> QPainterPath:
        bounds, path, stroker = self._viewport.photo_bounds, QPainterPath(), QPainterPathStroker()
        positions = [*map(self._viewport.map_to_canvas, stroke.points)]
        # A path of length zero has no outline.
        path.addPolygon(QPolygonF([*positions, positions[-1] + QPointF(0.1, 0)]))
        stroker.setCapStyle(Qt.PenCapStyle.RoundCap)
        stroker.setWidth(2 * stroke.radius * max(bounds.width(), bounds.height()))
        return stroker.createStroke(path)

    def paint_overlay(self, painter: QPainter, pointer: QPointF | None) -> None:
        mask = self._viewer.previews.images.repair_mask
        if mask is not None and not self._viewer.canvas.shows_original:
            overlay = QImage(mask.data, mask.shape[1], mask.shape[0], mask.strides[0], QImage.Format.Format_Indexed8)
            overlay.setColorTable(_REPAIR_COLOR_TABLE)
            painter.drawImage(self._viewport.photo_bounds, overlay)
        super().paint_overlay(painter, pointer)


class IncludeTool(BrushTool):
    """A click selects a whole object, and a drag selects what the brush covers."""

    help_text = tr("Click something that the cut-out should keep, or paint over it.")
    field_name, stroke_color, edits_cutout, keeps_selection = "marks", QColor(60, 190, 130, 140), True, True

    def create_stroke(self, points: tuple[Point, ...], radius: float) -> Stroke:
        return MatteMark(points=points, radius=radius if len(points) > 1 else 0, keep=self.keeps_selection)


class IsolateTool(Tool):
    help_text, edits_cutout = tr("Click one person to keep only them in the cut-out."), True

    def handle_release(self, position: QPointF) -> None:
        if is_inside_frame(point := self._viewport.map_to_photo(position)):
            geometry, mark = self._viewer.photo_geometry, MatteMark(points=(point,), radius=0, keep=True, only=True)
            self._viewer.edit_photo(lambda corrections: corrections.add_marks(geometry, marks=[mark]))


class ExcludeTool(IncludeTool):
    help_text = tr("Click something that the cut-out should lose, or paint over it.")
    stroke_color, keeps_selection = QColor(230, 80, 60, 140), False
