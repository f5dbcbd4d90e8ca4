"""Print photos through the system's dialog, one per page."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter, QTransform
from PySide6.QtPrintSupport import QPrintDialog, QPrinter
from PySide6.QtWidgets import QWidget

from ..controllers.sharing import render_photo
from ..session import Session
from ..state.tile import Tile
from ..text import format_photo_count, tr, trn
from ..widgets.image_pager import fit_image

MAX_PRINT_SIDE = 6000
"""Over 500 dpi on A4."""


def print_photos(parent: QWidget, session: Session, tiles: Sequence[Tile]) -> None:
    printer = QPrinter(QPrinter.PrinterMode.HighResolution)
    printer.setDocName(session.review.output_directory.name)
    dialog = QPrintDialog(printer, parent)
    dialog.setWindowTitle(tr("Print {}").format(format_photo_count(len(tiles))))
    dialog.setMinMax(1, len(tiles))
    is_accepted = dialog.exec()
    dialog.deleteLater()
    if is_accepted:
        page_tiles = tiles[printer.fromPage() - 1 : printer.toPage()] if printer.fromPage() else tiles
        _print_page(session, printer, QPainter(), page_tiles, 0)


def _print_page(session: Session, printer: QPrinter, painter: QPainter, tiles: Sequence[Tile], index: int) -> None:
    """Decode `tiles[index]` in the background, paint it on the main thread, and continue with the next."""

    def abort_printing(error: BaseException) -> None:
        if painter.isActive():
            printer.abort()
            painter.end()
        session.dispatcher.report_error(error)

    def paint_page(image: QImage) -> None:
        if not (printer.newPage() if painter.isActive() else painter.begin(printer)):
            session.dispatcher.error_reported.emit(
                tr("The printer did not accept the photos. Check it, then try again.")
            )
            return
        bounds = QRectF(painter.viewport())
        if (image.width() - image.height()) * (bounds.width() - bounds.height()) < 0:
            image = image.transformed(QTransform().rotate(90))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(fit_image(image, bounds), image)
        if index + 1 < len(tiles):
            _print_page(session, printer, painter, tiles, index + 1)
        else:
            painter.end()
            session.message_posted.emit(
                trn("{n} photo was sent to the printer.", "{n} photos were sent to the printer.", len(tiles))
            )

    session.sharing.submit_task(
        lambda output_directory: QImage.fromData(
            render_photo(output_directory, tiles[index], size=MAX_PRINT_SIDE).data
        ),
        paint_page,
        abort_printing,
    )
