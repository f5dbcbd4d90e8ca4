"""A paged grid of images that are loaded in the background."""

import functools
from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame
from shiboken6 import isValid

from ..dispatcher import Dispatcher
from ..text import format_position, tr
from .controls import Button, Label
from .layouts import create_column, create_row
from .theme import get_color

FOOTER_HEIGHT = 34


def fit_image(image: QImage, bounds: QRectF) -> QRectF:
    """Return the largest rectangle with the aspect ratio of `image` that is centered in `bounds`."""
    result = QRectF(QPointF(), QSizeF(image.size()).scaled(bounds.size(), Qt.AspectRatioMode.KeepAspectRatio))
    result.moveCenter(bounds.center())
    return result


class ImagePager(QFrame):
    def __init__(self, dispatcher: Dispatcher, name: str) -> None:
        super().__init__()
        self._dispatcher = dispatcher
        self.setProperty("role", "card")
        self.setAccessibleName(name)
        self.setMinimumSize(240, 230)
        self._previous_button = Button(
            tr("Previous page"), lambda: self._show_page(self._page_index - 1), "flat", "previous", icon_only=True
        )
        self._next_button = Button(
            tr("Next page"), lambda: self._show_page(self._page_index + 1), "flat", "next", icon_only=True
        )
        self._position_label = Label(role="small")
        footer = create_row(None, self._previous_button, self._position_label, self._next_button, None)
        self.setLayout(create_column(None, footer, margins=2))
        self.set_source(0, lambda index, max_side: QImage())

    def set_source(
        self, image_count: int, load_image: Callable[[int, int], QImage], shape: tuple[int, int] = (1, 1)
    ) -> None:
        """`load_image(index, max_side)` runs on a pool thread. `shape` is the columns and rows of one page."""
        self._image_count, self._load_image, self._shape = image_count, load_image, shape
        self._show_page(0)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        column_count, row_count = self._shape
        width, height = (self.width() - 12) / column_count, (self.height() - 6 - FOOTER_HEIGHT) / row_count
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setPen(get_color("border"))
            for cell_index, image in self.images.items():
                row, column = divmod(cell_index, column_count)
                bounds = fit_image(
                    image, QRectF(6 + column * width, 6 + row * height, width, height).adjusted(3, 3, -3, -3)
                )
                painter.drawImage(bounds, image)
                painter.drawRect(bounds)

    def _show_page(self, page_index: int) -> None:
        page_size, load_image = self._shape[0] * self._shape[1], self._load_image
        page_count, max_side = (
            -(-self._image_count // page_size),
            round(400 * self.devicePixelRatioF() / self._shape[1]),
        )
        self._page_index, images = page_index, dict[int, QImage]()
        self.images = images
        """The loaded images of the current page, by cell."""

        def load_cell(index: int) -> QImage | None:
            return load_image(index, max_side) if images is self.images else None

        def store_image(cell_index: int, image: QImage | None) -> None:
            if image and isValid(self):
                images[cell_index] = image
                self.update()

        for cell_index, index in enumerate(range(self._image_count)[page_index * page_size :][:page_size]):
            on_result = functools.partial(store_image, cell_index)
            self._dispatcher.submit_task("images", functools.partial(load_cell, index), on_result, lambda error: None)
        self._previous_button.setEnabled(page_index > 0)
        self._next_button.setEnabled(page_index + 1 < page_count)
        self._position_label.setText(format_position(page_index + 1, page_count) if page_count else "")
        self.update()
