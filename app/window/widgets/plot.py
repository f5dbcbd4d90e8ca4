"""A small live line chart."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QFrame

from ..text import tr
from .theme import get_color, get_font


def _round_axis_limit(value: float) -> float:
    if value <= 0:
        return 0
    magnitude = 10 ** math.floor(math.log10(value))
    return next(step * magnitude for step in (1, 2, 3, 4, 6, 8, 10) if step * magnitude >= value)


class Plot(QFrame):
    def __init__(self, title: str, series_colors: dict[str, str]) -> None:
        """`series_colors` maps each series' label to a theme color. The first series is emphasized."""
        super().__init__()
        self._title, self._series_colors = title, series_colors
        self.series: Sequence[Sequence[float]] = ()
        self._value_text = self._range_text = ""
        self.setProperty("role", "card")
        self.setAccessibleName(title)
        self.setMinimumSize(150, 170)

    def set_data(self, series: Sequence[Sequence[float]], value_text: str, range_text: str) -> None:
        self.series, self._value_text, self._range_text = series, value_text, range_text
        self.setAccessibleDescription(value_text)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        bounds = QRectF(self.rect()).adjusted(16, 12, -16, -10)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(get_font(bold=True))
            painter.drawText(bounds, Qt.AlignmentFlag.AlignLeft, self._title)
            painter.setPen(get_color("link"))
            painter.drawText(bounds, Qt.AlignmentFlag.AlignRight, self._value_text)
            painter.setFont(get_font(0.82))
            painter.setPen(get_color("secondary"))
            if not self.series or len(self.series[0]) < 2:
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(bounds, flags, tr("Drawn while photos are being restored"))
                return
            painter.drawText(bounds, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom, self._range_text)
            self._paint_legend(painter, bounds.adjusted(0, bounds.height() - painter.fontMetrics().height(), 0, 0))
            self._paint_series(painter, bounds.adjusted(34, 34, 0, -28))

    def _paint_legend(self, painter: QPainter, bounds: QRectF) -> None:
        for label, color_name in self._series_colors.items():
            painter.fillRect(QRectF(bounds.left(), bounds.center().y() - 1, 10, 3), get_color(color_name))
            painter.drawText(bounds.adjusted(14, 0, 0, 0), label)
            bounds.setLeft(bounds.left() + painter.fontMetrics().horizontalAdvance(label) + 26)

    def _paint_series(self, painter: QPainter, bounds: QRectF) -> None:
        minimum = -_round_axis_limit(-min(map(min, self.series)))
        maximum = _round_axis_limit(max(map(max, self.series))) or 1

        def compute_y(value: float) -> float:
            return bounds.bottom() - bounds.height() * (value - minimum) / (maximum - minimum)

        for tick in {minimum, 0 if minimum else maximum / 2, maximum}:
            y = compute_y(tick)
            painter.fillRect(QRectF(bounds.left(), y, bounds.width(), 1), get_color("divider"))
            if tick in (minimum, maximum) or min(bounds.bottom() - y, y - bounds.top()) >= 14:
                alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                painter.drawText(QRectF(0, y - 10, bounds.left() - 6, 20), alignment, f"{tick:g}")
        for values, color_name in zip(self.series, self._series_colors.values(), strict=True):
            x_step = bounds.width() / (len(values) - 1)
            points = [QPointF(bounds.left() + index * x_step, compute_y(value)) for index, value in enumerate(values)]
            painter.setPen(QPen(get_color(color_name), 3 if values is self.series[0] else 1.4))
            painter.drawPolyline(QPolygonF(points))
