"""The entry point of the window."""

import signal
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QLibraryInfo, QLocale, QSocketNotifier, QTimer, QTranslator
from PySide6.QtWidgets import QApplication

from .session import Session
from .views.main_window import MainWindow

INTERRUPTED_EXIT_STATUS = 130
SWITCH_INTERVAL_SECONDS = 0.001
"""A paint event acquires the GIL many times, and by default waits up to 5 ms each time for a busy thread."""


def launch_window(
    sources: list[Path],
    output_directory: Path | None,
    options: Mapping[str, Any] | None,
    start_immediately: bool,
) -> int:
    """Run the event loop and return the exit status. `options` of `None` selects the saved preferences."""
    application = QApplication.instance() or QApplication(sys.argv[:1])
    application.setApplicationName("Albumen")
    translator = QTranslator(application)
    if translator.load(QLocale(), "qtbase", "_", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)):
        application.installTranslator(translator)
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)

    # Python runs signal handlers only between bytecodes, so a signal must also wake the Qt event loop.
    read_socket, write_socket = socket.socketpair()
    write_socket.setblocking(False)
    signal.set_wakeup_fd(write_socket.fileno())
    notifier = QSocketNotifier(read_socket.fileno(), QSocketNotifier.Type.Read, application)
    notifier.activated.connect(lambda: (read_socket.recv(64), application.exit(INTERRUPTED_EXIT_STATUS)))
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: None)

    session = Session(output_directory, options)
    window = MainWindow(session)
    sys.excepthook = lambda error_type, error, traceback: session.dispatcher.report_error(error)
    window.show()
    QTimer.singleShot(0, window, lambda: window.finish_startup(sources, output_directory, start_immediately))
    with read_socket, write_socket:
        try:
            return application.exec()
        finally:
            window.close_immediately()
            session.close()
            sys.excepthook = sys.__excepthook__
            signal.set_wakeup_fd(-1)
