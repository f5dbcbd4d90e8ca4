"""The tool that moves, adds and deletes the outlines of a sheet's prints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from ....pipeline.geometry import Outline, Point, map_outline
from ..state.edits import reset_print_outlines, set_print_outlines
from ..text import tr
from ..widgets.theme import get_font
from .tools import HIT_RADIUS, Tool, measure_distance, paint_circle
from .viewport import Viewport

if TYPE_CHECKING:
    from .viewer import Viewer

MIN_OUTLINE_SIDE = 20
"""In canvas pixels. A shorter drag is treated as accidental."""
_OUTLINE_COLOR, _SELECTED_COLOR = QColor("#1d9d92"), QColor("#f0a020")


def _clamp_point(point: Point) -> Point:
    return min(max(point[0], 0), 1), min(max(point[1], 0), 1)


def _create_rectangle(start: Point, end: Point) -> Outline:
    (left, right), (top, bottom) = map(sorted, zip(_clamp_point(start), _clamp_point(end), strict=True))
    return (left, top), (right, top), (right, bottom), (left, bottom)


def paint_outlines(
    painter: QPainter,
    viewport: Viewport,
    outlines: Sequence[Outline],
    selected_index: int | None = None,
    editable: bool = False,
) -> None:
    painter.setFont(get_font(bold=True))
    for index, outline in enumerate(outlines):
        corners = [*map(viewport.map_to_canvas, outline)]
        color = _SELECTED_COLOR if index == selected_index else _OUTLINE_COLOR
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pen in (QPen(QColor("white"), 4), QPen(color, 2)):
            painter.setPen(pen)
            painter.drawPolygon(QPolygonF(corners))
        paint_circle(painter, center := sum(corners, QPointF()) / 4, 14, color)
        painter.drawText(QRectF(center.x() - 14, center.y() - 14, 28, 28), Qt.AlignmentFlag.AlignCenter, str(index + 1))
        for corner in corners if editable else ():
            paint_circle(painter, corner, 6, color)


class OutlineTool(Tool):
    help_text = tr("Drag an outline or its corners. Drag across an empty place to add one.")
    supports_sheets = True

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self.selected_index: int | None = None
        self._corner_index: int | None = None
        self._drag_start: QPointF | None = None
        self._dragged_outlines: list[Outline] | None = None

    @property
    def outlines(self) -> list[Outline]:
        """The user's outlines, or else the detected ones, in result coordinates."""
        outlines = self._viewer.result_corrections.outlines
        return [*(self._viewer.previews.images.outlines if outlines is None else outlines)]

    def handle_press(self, position: QPointF) -> None:
        self._drag_start, self.selected_index, self._corner_index = position, None, None
        for index, outline in enumerate(self.outlines):
            corners = [*map(self._viewport.map_to_canvas, outline)]
            for corner_index, corner in enumerate(corners):
                if measure_distance(corner, position) < HIT_RADIUS:
                    self.selected_index, self._corner_index = index, corner_index
                    return
            if QPolygonF(corners).containsPoint(position, Qt.FillRule.OddEvenFill):
                self.selected_index = index

    def handle_drag(self, position: QPointF) -> None:
        if self._drag_start is None:
            return
        start, end = self._viewport.map_to_photo(self._drag_start), self._viewport.map_to_photo(position)
        self._dragged_outlines = outlines = self.outlines
        if (index := self.selected_index) is None:
            extent = position - self._drag_start
            if min(abs(extent.x()), abs(extent.y())) >= MIN_OUTLINE_SIDE:
                outlines.append(_create_rectangle(start, end))
        elif self._corner_index is not None:
            moved_corner = outlines[index][self._corner_index]
            outlines[index] = map_outline(outlines[index], lambda p: _clamp_point(end) if p is moved_corner else p)
        else:
            dx, dy = (
                min(max(end[axis] - start[axis], min(0, -min(values))), max(0, 1 - max(values)))
                for axis, values in enumerate(zip(*outlines[index], strict=True))
            )
            outlines[index] = map_outline(outlines[index], lambda point: (point[0] + dx, point[1] + dy))

    def handle_release(self, position: QPointF) -> None:
        outlines, self._dragged_outlines, self._drag_start = self._dragged_outlines, None, None
        if outlines is None or outlines == self.outlines:
            return
        if self.selected_index is None:
            self.add_outline(outlines[-1])
        else:
            self._store_outlines(outlines, range(len(outlines)))

    def add_outline(self, outline: Outline | None = None) -> None:
        outlines = self.outlines
        self.selected_index = len(outlines)
        self._store_outlines(
            [*outlines, outline or _create_rectangle((0.3, 0.3), (0.7, 0.7))], [*range(len(outlines)), None]
        )

    def delete_outline(self) -> None:
        """Delete the selected outline, or else the last."""
        outlines, selected_index, self.selected_index = self.outlines, self.selected_index, None
        deleted_index = selected_index if selected_index in range(len(outlines)) else len(outlines) - 1
        if outlines:
            indexes = [index for index in range(len(outlines)) if index != deleted_index]
            self._store_outlines([outlines[index] for index in indexes], indexes)

    def reset_outlines(self) -> None:
        self.selected_index = None
        self._viewer.edit_source(lambda tile, parts: reset_print_outlines(parts, tile.part))

    def paint_overlay(self, painter: QPainter, pointer: QPointF | None) -> None:
        outlines = self.outlines if self._dragged_outlines is None else self._dragged_outlines
        paint_outlines(painter, self._viewport, outlines, self.selected_index, editable=True)

    def _store_outlines(self, outlines: Sequence[Outline], previous_indexes: Sequence[int | None]) -> None:
        geometry = self._viewer.photo_geometry
        self._viewer.edit_source(
            lambda tile, parts: set_print_outlines(parts, tile.part, geometry, outlines, previous_indexes)
        )
