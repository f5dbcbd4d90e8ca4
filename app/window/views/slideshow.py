"""The full-screen slideshow."""

from collections.abc import Sequence

from PySide6.QtCore import QEasingCurve, QRectF, Qt, QVariantAnimation
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QDialog, QWidget

from ..commands import find_command
from ..desktop import SleepInhibitor
from ..images import load_tile_image
from ..session import Session
from ..state.tile import Tile
from ..text import tr
from ..tile_text import format_description
from ..timers import DebounceTimer
from ..widgets.image_pager import fit_image
from ..widgets.theme import get_font

SLIDE_DURATION_MS = 5000
FADE_DURATION_MS = 400


class Slideshow(QDialog):
    def __init__(self, parent: QWidget, session: Session, tiles: Sequence[Tile], start_index: int) -> None:
        super().__init__(parent)
        self._session, self._tiles, self.index = session, tiles, start_index
        self.image: QImage | None = None
        self._previous_image: QImage | None = None
        self.caption, self.is_paused, self._is_closed, self._shows_help = "", False, False, True
        self._sleep_inhibitor = SleepInhibitor()
        self._slide_timer = DebounceTimer(self, SLIDE_DURATION_MS, lambda: self._advance_slide(1))
        self._fade = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=FADE_DURATION_MS)
        self._fade.setEasingCurve(QEasingCurve.Type.InOutQuad)
        self._fade.valueChanged.connect(lambda: self.update())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(tr("Slideshow"))
        self.setCursor(Qt.CursorShape.BlankCursor)
        self.setModal(True)
        self.finished.connect(self._release_resources)
        self._sleep_inhibitor.set_enabled(True)
        self.resize(self.screen().size())
        self.showFullScreen()
        self._advance_slide(0)

    def paintEvent(self, event: QPaintEvent) -> None:
        bounds, progress = QRectF(self.rect()), self._fade.currentValue()
        with QPainter(self) as painter:
            painter.fillRect(bounds, QColor("black"))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for image, opacity in ((self._previous_image, 1 - progress), (self.image, progress)):
                if image and opacity:
                    painter.setOpacity(opacity)
                    painter.drawImage(fit_image(image, bounds), image)
            painter.setOpacity(1)
            help_text = tr("Arrows turn · Space pauses · Esc or a click leaves") if self._shows_help else ""
            self._paint_text(painter, tr("Paused") if self.is_paused else help_text, 1, Qt.AlignmentFlag.AlignTop)
            self._paint_text(painter, self.caption, 1.5, Qt.AlignmentFlag.AlignBottom)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match find_command(event, "viewer", "help", "window"):
            case "show_previous":
                self._advance_slide(-1)
            case "show_next":
                self._advance_slide(1)
            case "toggle_selection":
                self.is_paused = not self.is_paused
                self._slide_timer.stop() if self.is_paused else self._slide_timer.schedule_call()
                self.update()
            case "start_slideshow":
                self.reject()
            case _:
                super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.reject()

    def _paint_text(self, painter: QPainter, text: str, font_scale: float, alignment: Qt.AlignmentFlag) -> None:
        if text:
            painter.setFont(get_font(font_scale))
            flags = alignment | Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
            text_bounds = painter.boundingRect(QRectF(self.rect()).adjusted(60, 28, -60, -32), flags, text)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(0, 0, 0, 160))
            painter.drawRoundedRect(text_bounds.adjusted(-16, -8, 16, 8), 8, 8)
            painter.setPen(QColor("white"))
            painter.drawText(text_bounds, flags, text)

    def _advance_slide(self, step: int) -> None:
        self._slide_timer.stop()
        self._shows_help &= not step
        self.index = index = (self.index + step) % len(self._tiles)
        review = self._session.review
        tile = review.gallery.find_tile(self._tiles[index].key) or self._tiles[index]
        output_directory, max_side = (
            review.output_directory,
            round(max(self.width(), self.height()) * self.devicePixelRatioF()),
        )

        def show_slide(result: QImage | BaseException) -> None:
            if self._is_closed or index != self.index:
                return
            self._previous_image, self.image = self.image, result if isinstance(result, QImage) else None
            self.caption = format_description(review.gallery.get_description(tile)) if self.image else str(result)
            self._fade.stop()
            self._fade.start()
            if not self.is_paused:
                self._slide_timer.schedule_call()

        self._session.dispatcher.submit_task(
            "images", lambda: load_tile_image(tile, output_directory, max_side), show_slide, show_slide
        )

    def _release_resources(self) -> None:
        self._is_closed = True
        self._sleep_inhibitor.set_enabled(False)
