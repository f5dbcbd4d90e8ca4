"""The mapping between the photo's normalized coordinates and the canvas."""

from PySide6.QtCore import QPointF, QRectF, QSizeF

from ....pipeline.geometry import Point

MARGIN = 14
MAX_ZOOM = 8


class Viewport:
    def __init__(self) -> None:
        self.photo_size, self.canvas_size, self.device_pixel_ratio = QSizeF(1, 1), QSizeF(1, 1), 1.0
        self.fit_photo()

    @property
    def is_fitted(self) -> bool:
        return self._zoom is None

    @property
    def zoom(self) -> float:
        """Device pixels per photo pixel."""
        return self._zoom or self._fit_zoom

    @property
    def canvas_center(self) -> QPointF:
        return QPointF(self.canvas_size.width() / 2, self.canvas_size.height() / 2)

    @property
    def photo_bounds(self) -> QRectF:
        """The photo is centered along an axis on which it fits, and covers the canvas along any other."""
        size, ratio = self.photo_size * (self.zoom / self.device_pixel_ratio), self.device_pixel_ratio

        def compute_offset(canvas_length: float, length: float, center: float) -> float:
            slack = canvas_length - length
            offset = slack / 2 if slack >= 0 else min(0, max(slack, canvas_length / 2 - center * length))
            return round(offset * ratio) / ratio

        left = compute_offset(self.canvas_size.width(), size.width(), self._center[0])
        return QRectF(QPointF(left, compute_offset(self.canvas_size.height(), size.height(), self._center[1])), size)

    @property
    def _fit_zoom(self) -> float:
        width, height = (max(1, side - 2 * MARGIN) for side in (self.canvas_size.width(), self.canvas_size.height()))
        return min(width / self.photo_size.width(), height / self.photo_size.height()) * self.device_pixel_ratio

    def map_to_photo(self, position: QPointF) -> Point:
        bounds = self.photo_bounds
        return (position.x() - bounds.left()) / bounds.width(), (position.y() - bounds.top()) / bounds.height()

    def map_to_canvas(self, point: Point) -> QPointF:
        bounds = self.photo_bounds
        return QPointF(bounds.left() + point[0] * bounds.width(), bounds.top() + point[1] * bounds.height())

    def fit_photo(self) -> None:
        self._zoom: float | None = None
        self._center: Point = 0.5, 0.5

    def set_zoom(self, zoom: float, anchor: QPointF) -> None:
        """The point of the photo at `anchor` does not move."""
        point = self.map_to_photo(anchor)
        if zoom <= min(self._fit_zoom, 0.999):
            self.fit_photo()
        else:
            self._zoom = min(zoom, max(MAX_ZOOM, self._fit_zoom))
            self.pan_photo(anchor - self.map_to_canvas(point))

    def pan_photo(self, offset: QPointF) -> None:
        self._center = self.map_to_photo(self.canvas_center - offset)
