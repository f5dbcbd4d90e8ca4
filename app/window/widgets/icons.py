"""Render the line icons of `assets/icons.svg` in any color and at any size."""

import functools
from xml.etree import ElementTree

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from ....assets import FOLDER
from .theme import get_color

ICON_SIZE = 18


@functools.cache
def _load_paths() -> dict[str, str]:
    return {path.attrib["id"]: path.attrib["d"] for path in ElementTree.parse(FOLDER / "icons.svg").getroot()}


@functools.cache
def _create_renderer(name: str, color: str, filled: bool) -> QSvgRenderer:
    stroke = f'stroke="{color}" stroke-width="1.8" stroke-linecap="round" stroke-linejoin="round"'
    path = f'<path d="{_load_paths()[name]}" fill="{color if filled else "none"}" {stroke}/>'
    return QSvgRenderer(f'<svg viewBox="0 0 24 24">{path}</svg>'.encode())


def paint_icon(painter: QPainter, name: str, bounds: QRectF, color: QColor, filled: bool = False) -> None:
    _create_renderer(name, color.name(), filled).render(painter, bounds)


def create_icon(name: str, normal_color_name: str, checked_color_name: str) -> QIcon:
    return _render_icon(
        name, *(get_color(color).name() for color in (normal_color_name, checked_color_name, "disabled"))
    )


@functools.cache
def _render_icon(name: str, normal_color: str, checked_color: str, disabled_color: str) -> QIcon:
    icon = QIcon()
    for color, mode, state in (
        (normal_color, QIcon.Mode.Normal, QIcon.State.Off),
        (checked_color, QIcon.Mode.Normal, QIcon.State.On),
        (disabled_color, QIcon.Mode.Disabled, QIcon.State.Off),
    ):
        for scale in (1, 3):
            pixmap = QPixmap(ICON_SIZE * scale, ICON_SIZE * scale)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                filled = name == "star" and state == QIcon.State.On
                paint_icon(painter, name, QRectF(pixmap.rect()), QColor(color), filled)
            icon.addPixmap(pixmap, mode, state)
    return icon
