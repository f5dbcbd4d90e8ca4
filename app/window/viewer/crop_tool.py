"""The tool that crops and straightens. The canvas shows the uncropped photo while it is selected."""

import itertools
from typing import TYPE_CHECKING

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from ..state.crop import CropBox
from ..text import tr
from .tools import HIT_RADIUS, Tool, paint_circle

if TYPE_CHECKING:
    from .viewer import Viewer

ORIGINAL_ASPECT_RATIO = 0.0
ASPECT_RATIOS = {
    None: tr("Free"),
    ORIGINAL_ASPECT_RATIO: tr("As the original"),
    1.0: tr("Square"),
    3 / 2: "6 × 4",
    7 / 5: "7 × 5",
    5 / 4: "10 × 8",
    4 / 3: "4 : 3",
    2**0.5: "A4",
    16 / 9: "16 : 9",
}
"""Long side to short side."""


class CropTool(Tool):
    help_text = tr("Drag the edges or the middle of the frame. Your other changes stay where they are.")
    preview_overrides = {"crop": None}  # noqa: RUF012

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self.aspect_ratio: float | None = None
        """A key of `ASPECT_RATIOS`."""
        self._drag_start: QPointF | None = None
        self._handle = 0, 0
        self._dragged_box: CropBox | None = None
        self._last_rotation: tuple[CropBox, CropBox] | None = None
        """The box before straightening began, and the latest result, so that reducing the angle regrows the box."""

    @property
    def box(self) -> CropBox:
        corrections, geometry = self._viewer.corrections, self._viewer.photo_geometry
        photo_size = complex(*corrections.replace(crop=None).get_transform(geometry).frame_size)
        return CropBox.from_outline(corrections.get_crop(geometry), photo_size)

    @property
    def image_rotation(self) -> float:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.box.angle

    def set_angle(self, angle: float, merge_key: object) -> None:
        box = self.box
        initial_box = self._last_rotation[0] if self._last_rotation and self._last_rotation[1] == box else box
        self._store_box(initial_box.rotate_photo(angle), merge_key)
        self._last_rotation = initial_box, self.box

    def set_aspect_ratio(self, aspect_ratio: float | None) -> None:
        self.aspect_ratio, box = aspect_ratio, self.box
        if width_to_height := self._get_width_to_height(box):
            self._store_box(box.apply_aspect_ratio(width_to_height))

    def swap_orientation(self) -> None:
        box = self.box
        self._store_box(box.apply_aspect_ratio(box.size.imag / box.size.real))

    def reset_crop(self) -> None:
        self.aspect_ratio = None
        self._store_box(CropBox.from_outline(None, self.box.photo_size))

    def handle_press(self, position: QPointF) -> None:
        bounds = self._get_bounds(self.box)

        def find_side(value: float, low: float, high: float) -> int:
            return -1 if value < low + HIT_RADIUS else int(value > high - HIT_RADIUS)

        self._drag_start = position
        self._handle = (
            find_side(position.x(), bounds.left(), bounds.right()),
            find_side(position.y(), bounds.top(), bounds.bottom()),
        )

    def handle_drag(self, position: QPointF) -> None:
        if self._drag_start is not None:
            box, delta = self.box, position - self._drag_start
            offset = complex(delta.x(), delta.y()) * box.photo_size.real / self._viewport.photo_bounds.width()
            if self._handle == (0, 0):
                self._dragged_box = box.move_box(offset)
            else:
                self._dragged_box = box.move_handle(*self._handle, offset, self._get_width_to_height(box))

    def handle_release(self, position: QPointF) -> None:
        box, self._dragged_box, self._drag_start = self._dragged_box, None, None
        if box:
            self._store_box(box)

    def paint_overlay(self, painter: QPainter, pointer: QPointF | None) -> None:
        box = self._dragged_box or self.box
        bounds, excluded_area = self._get_bounds(box), QPainterPath()
        excluded_area.addRect(QRectF(QPointF(), self._viewport.canvas_size))
        excluded_area.addRect(bounds)
        painter.fillPath(excluded_area, QColor(0, 0, 0, 140))
        painter.setPen(QColor(255, 255, 255, 110))
        for fraction in (1 / 3, 2 / 3):
            x, y = bounds.left() + fraction * bounds.width(), bounds.top() + fraction * bounds.height()
            painter.drawLines(
                [QLineF(x, bounds.top(), x, bounds.bottom()), QLineF(bounds.left(), y, bounds.right(), y)]
            )
        painter.setPen(QPen(QColor("white"), 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(bounds)
        for sides in itertools.product((-1, 0, 1), repeat=2):
            if any(sides):
                paint_circle(painter, self._get_handle_position(box, *sides), 5, QColor("white"))

    def _get_width_to_height(self, box: CropBox) -> float | None:
        """Return the selected aspect ratio in the orientation of `box`. A nearly square box counts as wide."""
        if self.aspect_ratio is None:
            return None
        photo_ratio = box.photo_size.real / box.photo_size.imag
        ratio = self.aspect_ratio or max(photo_ratio, 1 / photo_ratio)
        return ratio if box.size.real >= 0.99 * box.size.imag else 1 / ratio

    def _get_handle_position(self, box: CropBox, x_side: int, y_side: int) -> QPointF:
        return self._viewport.map_to_canvas(box.normalize_point(box.get_point(x_side, y_side)))

    def _get_bounds(self, box: CropBox) -> QRectF:
        return QRectF(self._get_handle_position(box, -1, -1), self._get_handle_position(box, 1, 1))

    def _store_box(self, box: CropBox, merge_key: object = None) -> None:
        geometry = self._viewer.photo_geometry
        self._viewer.edit_photo(lambda corrections: corrections.set_crop(geometry, box.to_outline()), merge_key)
