"""Integration with the operating system: sleep, the file manager and notifications."""

import contextlib
import ctypes
import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import QProcess, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

_ES_CONTINUOUS, _ES_SYSTEM_REQUIRED = 0x80000000, 1
_NOTIFICATION_DURATION_MS = 10_000


class SleepInhibitor:
    """Use it from the main thread only: Windows stores the execution state per thread."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def set_enabled(self, enabled: bool) -> None:
        if sys.platform == "win32":
            ctypes.windll.kernel32.SetThreadExecutionState(_ES_CONTINUOUS | (_ES_SYSTEM_REQUIRED if enabled else 0))
        elif enabled and not self._process:
            linux_command = ["systemd-inhibit", "--what=sleep:idle", "--who=Albumen", "--why=Restoring photos"]
            # `cat` exits when its stdin closes, which releases the inhibitor even if this process is killed.
            command = [*(["caffeinate", "-i"] if sys.platform == "darwin" else linux_command), "cat"]
            with contextlib.suppress(FileNotFoundError):
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        elif not enabled and self._process:
            self._process.terminate()
            self._process.communicate()
            self._process = None


def open_path(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))


def reveal_file(path: Path) -> None:
    if sys.platform == "win32":
        QProcess.startDetached("explorer", ["/select,", str(path)])
    elif sys.platform == "darwin":
        QProcess.startDetached("open", ["-R", str(path)])
    else:
        open_path(path.parent)


def send_notification(window: QWidget, message: str) -> None:
    """Show `message` in the system tray if `window` is inactive."""
    QApplication.alert(window)
    if not window.isActiveWindow() and QSystemTrayIcon.isSystemTrayAvailable():
        tray_icon = window.findChild(QSystemTrayIcon) or QSystemTrayIcon(window.windowIcon(), window)
        tray_icon.show()
        tray_icon.showMessage("Albumen", message, window.windowIcon(), _NOTIFICATION_DURATION_MS)
