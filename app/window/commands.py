"""The one table of commands and shortcuts, used by the menus, the buttons, the help and every key handler."""

import functools
from typing import Literal, NamedTuple

from PySide6.QtCore import QKeyCombination, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence

from .text import tr

type Scope = Literal["window", "photos", "viewer", "help"]
"""`window` applies everywhere, even in a text input, and `photos` in the grid and the viewer.

`help` documents keys that a widget handles itself.
"""

ARROW_DIRECTIONS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class Command(NamedTuple):
    scope: Scope
    text: str
    shortcuts: tuple[str, ...] = ()
    icon_name: str = ""

    @property
    def shortcut_text(self) -> str:
        """The first shortcut in the platform's notation."""
        return (
            QKeySequence(self.shortcuts[0]).toString(QKeySequence.SequenceFormat.NativeText) if self.shortcuts else ""
        )


COMMANDS = {
    "add_directory": Command("window", tr("Add a folder…"), ("Ctrl+O",)),
    "add_photos": Command("window", tr("Add single photos…"), ("Ctrl+Shift+O",)),
    "add_samples": Command("window", tr("Add the samples")),
    "open_results": Command("window", tr("Open photos restored earlier…")),
    "locate_sources": Command("window", tr("Locate the originals…")),
    "toggle_queue": Command("window", tr("Start, pause or resume"), ("Ctrl+Return", "Ctrl+Enter")),
    "focus_search": Command("window", tr("Search"), ("Ctrl+F",)),
    "export_photos": Command("window", tr("Export"), ("Ctrl+E",), "export"),
    "print_photos": Command("window", tr("Print…"), ("Ctrl+P",), "printer"),
    "start_slideshow": Command("window", tr("Slideshow"), ("F5",), "start"),
    "save_report": Command("window", tr("Save a report of this folder…")),
    "show_photos_page": Command("window", tr("Photos"), ("Ctrl+1",), "photo"),
    "show_activity_page": Command("window", tr("Activity"), ("Ctrl+2",), "activity"),
    "show_models_page": Command("window", tr("Models"), ("Ctrl+3",), "models"),
    "show_shortcuts": Command("window", tr("Keys"), ("F1",)),
    "close_window": Command("window", tr("Quit"), ("Ctrl+Q",)),
    "undo_edit": Command("photos", tr("Undo"), ("Ctrl+Z",), "undo"),
    "redo_edit": Command("photos", tr("Redo"), ("Ctrl+Shift+Z", "Ctrl+Y"), "redo"),
    "open_photo": Command("photos", tr("Open the photo"), ("Return", "Enter")),
    "go_back": Command("photos", tr("Put the tool down, or go back"), ("Esc",)),
    "select_all": Command("photos", tr("Select all"), ("Ctrl+A",)),
    "keep_photos": Command("photos", tr("Keep"), ("K",), "check"),
    "reject_photos": Command("photos", tr("Reject"), ("X", "Del"), "reject"),
    "toggle_favorite": Command("photos", tr("Favourite"), ("F",), "star"),
    "rotate_right": Command("photos", tr("Turn right"), ("R",), "rotate-right"),
    "rotate_left": Command("photos", tr("Turn left"), ("Shift+R",), "rotate-left"),
    "edit_description": Command("photos", tr("Date and caption…"), ("I",), "calendar"),
    "edit_settings": Command("photos", tr("Settings…"), (), "sliders"),
    "copy_edits": Command("photos", tr("Copy edits"), ("Ctrl+Shift+C",)),
    "paste_edits": Command("photos", tr("Paste edits"), ("Ctrl+Shift+V",), "paste"),
    "copy_photo": Command("photos", tr("Copy the photo"), ("Ctrl+C",)),
    "save_copy": Command("photos", tr("Save a copy…"), ("Ctrl+S",)),
    "save_comparison": Command("photos", tr("Save before and after…")),
    "reveal_photo": Command("photos", tr("Show in folder"), (), "folder"),
    "toggle_selection": Command("help", tr("Select, or click with a tool"), ("Space",)),
    "drag_with_keys": Command("help", tr("Shift and any arrow: pan, or drag with a tool"), ("Shift+Right",)),
    "show_previous": Command("viewer", tr("Previous photo"), ("Left", "PgUp"), "previous"),
    "show_next": Command("viewer", tr("Next photo"), ("Right", "PgDown"), "next"),
    "show_original": Command("viewer", tr("Hold to see the original"), ("B",)),
    "move_divider_left": Command("viewer", tr("Move the divider left"), (",",)),
    "move_divider_right": Command("viewer", tr("Move the divider right"), (".",)),
    "toggle_zoom": Command("viewer", tr("Actual size, or fit"), ("Z",)),
    "zoom_in": Command("viewer", tr("Zoom in"), ("+", "="), "add"),
    "zoom_out": Command("viewer", tr("Zoom out"), ("-",), "minus"),
    "toggle_cutout": Command("viewer", tr("Photo or cut-out"), ("C",)),
    "select_compare_tool": Command("viewer", tr("Compare"), ("1",), "compare"),
    "select_color_tool": Command("viewer", tr("Recolour"), ("2",), "color"),
    "select_heal_tool": Command("viewer", tr("Heal"), ("3",), "heal"),
    "select_include_tool": Command("viewer", tr("Bring back"), ("4",), "include"),
    "select_exclude_tool": Command("viewer", tr("Erase"), ("5",), "eraser"),
    "select_outline_tool": Command("viewer", tr("Prints"), ("6",), "prints"),
    "select_crop_tool": Command("viewer", tr("Crop"), ("7",), "crop"),
    "select_revert_tool": Command("viewer", tr("Repairs"), ("8",), "history"),
    "select_isolate_tool": Command("viewer", tr("Only this one"), ("9",), "person"),
}


@functools.cache
def _index_shortcuts() -> dict[int, str]:
    return {
        QKeySequence(shortcut)[0].toCombined(): name  # pyright: ignore[reportIndexIssue]
        for name, command in COMMANDS.items()
        for shortcut in command.shortcuts
    }


def find_command(event: QKeyEvent, *scopes: Scope) -> str | None:
    """Return the name of the command in `scopes` whose shortcut is `event`."""
    modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
    # Whether a digit or a punctuation character needs Shift depends on the keyboard layout.
    if Qt.Key.Key_Exclam <= event.key() <= Qt.Key.Key_At:
        modifiers &= ~Qt.KeyboardModifier.ShiftModifier
    name = _index_shortcuts().get(QKeyCombination(modifiers, Qt.Key(event.key())).toCombined())
    return name if name and COMMANDS[name].scope in scopes else None
