"""Paints one cell of the photo grid."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QTransform
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ....pipeline.metadata.dates import format_date
from ..session import Session
from ..state.gallery import FilterName
from ..state.tile import Tile
from ..text import tr
from ..tile_text import format_failure, format_title
from ..widgets.icons import paint_icon
from ..widgets.image_pager import fit_image
from ..widgets.theme import get_color, get_font

if TYPE_CHECKING:
    from .grid import PhotoGrid

CAPTION_HEIGHT = 30
GROUP_HEADING_HEIGHT = 26
_FILTER_BADGES: dict[FilterName, tuple[str, str]] = {
    "failed": ("warning", "error"),
    "rejected": ("reject", "error"),
    "kept": ("check", "link"),
    "favorite": ("star", "warning"),
    "flagged": ("flag", "warning"),
    "edited": ("pencil", "secondary"),
    "auxiliary": ("prints", "secondary"),
}
"""The icon and its color for a tile that matches each filter."""


class TileDelegate(QStyledItemDelegate):
    def __init__(self, grid: PhotoGrid, session: Session) -> None:
        super().__init__(grid)
        self._grid, self._review, self._thumbnails = grid, session.review, session.thumbnails

    def get_card_bounds(self, cell: QRect) -> QRectF:
        return QRectF(cell).adjusted(5.5, 5.5 + (GROUP_HEADING_HEIGHT if self._grid.is_grouped else 0), -5.5, -5.5)

    def get_check_box_bounds(self, cell: QRect) -> QRectF:
        card = self.get_card_bounds(cell)
        return QRectF(card.left() + 12, card.top() + 12, 22, 22)

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return self._grid.gridSize()

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        tile, card, state = self._grid.tiles[index.row()], self.get_card_bounds(option.rect), option.state
        is_selected, is_hovered = (
            bool(state & QStyle.StateFlag.State_Selected),
            state & QStyle.StateFlag.State_MouseOver,
        )
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if self._grid.is_grouped:
            self._paint_group_heading(painter, option.rect, index.row())
        if state & QStyle.StateFlag.State_HasFocus and self._grid.has_cursor:
            painter.setPen(QPen(get_color("focus"), 3))
        else:
            painter.setPen(
                QPen(get_color("accent"), 2) if is_selected else get_color("disabled" if is_hovered else "divider")
            )
        painter.setBrush(get_color("selection" if is_selected else "surface"))
        painter.drawRoundedRect(card, 10, 10)
        image_bounds = card.adjusted(7, 7, -7, -CAPTION_HEIGHT)
        painter.setOpacity(0.3 if self._review.gallery.matches_filter(tile, "rejected") else 1)
        self._paint_thumbnail(painter, image_bounds, tile)
        painter.setOpacity(1)
        self._paint_caption(
            painter, QRectF(card.left() + 10, image_bounds.bottom(), card.width() - 18, CAPTION_HEIGHT), tile
        )
        if is_hovered or self._grid.has_selection:
            painter.setPen(QPen(QColor("white"), 2))
            painter.setBrush(get_color("accent") if is_selected else QColor(0, 0, 0, 70))
            painter.drawEllipse(check_box := self.get_check_box_bounds(option.rect))
            if is_selected:
                paint_icon(painter, "check", check_box.adjusted(3, 3, -3, -3), QColor("white"))
        painter.restore()

    def _get_group_name(self, row: int) -> str:
        """Photos are grouped by year, or by decade if that is all that is known."""
        date = self._review.gallery.get_description(self._grid.tiles[row]).date
        return format_date(date[:4]) if date else tr("No date")

    def _paint_group_heading(self, painter: QPainter, cell: QRect, row: int) -> None:
        """A group starts in any column. Its name is repeated at the start of each further line."""
        name = self._get_group_name(row)
        is_first = not row or self._get_group_name(row - 1) != name
        if is_first or not cell.left():
            painter.setFont(get_font(1.1 if is_first else 0.88, bold=is_first))
            painter.setPen(get_color("text" if is_first else "disabled"))
            painter.drawText(
                QRect(cell.left() + 9, cell.top(), cell.width(), GROUP_HEADING_HEIGHT + 2),
                Qt.AlignmentFlag.AlignBottom,
                name,
            )

    def _paint_caption(self, painter: QPainter, bounds: QRectF, tile: Tile) -> None:
        gallery = self._review.gallery
        badges = [badge for name, badge in _FILTER_BADGES.items() if gallery.matches_filter(tile, name)]
        for icon_name, color_name in [("clock", "disabled")] if tile.status == "waiting" else badges:
            icon_bounds = QRectF(bounds.right() - 16, bounds.center().y() - 8, 16, 16)
            paint_icon(painter, icon_name, icon_bounds, get_color(color_name), filled=icon_name == "star")
            bounds.setRight(bounds.right() - 20)
        painter.setFont(get_font(0.88))
        painter.setPen(get_color("text" if tile.restored_path else "secondary"))
        caption = gallery.get_description(tile).caption
        elide_mode = Qt.TextElideMode.ElideRight if caption else Qt.TextElideMode.ElideMiddle
        text = painter.fontMetrics().elidedText(
            caption[:200] if caption else format_title(tile), elide_mode, int(bounds.width())
        )
        painter.drawText(bounds, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)

    def _paint_thumbnail(self, painter: QPainter, bounds: QRectF, tile: Tile) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        if image := self._thumbnails.get_image(tile):
            bounds, brush = fit_image(image, bounds), QBrush(image)
            scale = bounds.width() / image.width()
            brush.setTransform(QTransform(scale, 0, 0, scale, bounds.left(), bounds.top()))
            painter.setBrush(brush)
            painter.drawRoundedRect(bounds, 5, 5)
            return
        painter.setBrush(get_color("hover"))
        painter.drawRoundedRect(bounds, 5, 5)
        if tile.message:
            painter.setFont(get_font(0.82))
            painter.setPen(get_color("secondary"))
            first_sentence = format_failure(tile.message).partition(". ")[0]
            painter.drawText(
                bounds.adjusted(8, 4, -8, -4), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, first_sentence
            )
        elif self._thumbnails.is_current(tile):
            paint_icon(
                painter,
                "photo",
                QRectF(bounds.center().x() - 16, bounds.center().y() - 16, 32, 32),
                get_color("disabled"),
            )
