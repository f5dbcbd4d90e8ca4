"""The light and dark themes."""

from string import Template

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from ....assets import FOLDER
from ..state.preferences import ThemeName

COLORS = {
    "window": ("#f5f2ec", "#1a1918"),
    "surface": ("#fffdfa", "#242220"),
    "raised": ("#fffdfa", "#45413d"),
    "hover": ("#eeeae2", "#302d2b"),
    "divider": ("#e4ded4", "#37332f"),
    "border": ("#cfc7ba", "#4f4a45"),
    "disabled": ("#9d9488", "#7a736b"),
    "secondary": ("#6a6258", "#ada59b"),
    "text": ("#29241f", "#f0ebe4"),
    "accent": ("#1d756e", "#24827a"),
    "on_accent": ("#ffffff", "#ffffff"),
    "pressed": ("#165f59", "#1d6f68"),
    "link": ("#17655f", "#79d2c8"),
    "selection": ("#e6f2ef", "#1f3331"),
    "selection_border": ("#b4d6d0", "#2f5753"),
    "focus": ("#3568b8", "#86aff0"),
    "warning": ("#a8620a", "#e9ad52"),
    "error": ("#b23a2c", "#f28f82"),
    "error_surface": ("#fbebe7", "#3a2421"),
    # A neutral gray, so that the background does not bias the perception of a photo's colors.
    "canvas": ("#e6e6e6", "#131313"),
}
"""The (light, dark) values of each color."""
MIN_POINT_SIZE = 10.5
_PALETTE_ROLES = {
    "window": ("Window",),
    "surface": ("Base", "Button"),
    "text": ("WindowText", "Text", "ButtonText"),
    "accent": ("Highlight", "Accent"),
    "disabled": ("PlaceholderText",),
    "link": ("Link",),
}


def get_color(name: str) -> QColor:
    return QColor(COLORS[name][QApplication.palette().window().color().lightness() < 128])


def get_font(scale: float = 1, *, bold: bool = False) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def set_style_properties(widget: QWidget, **properties: object) -> None:
    """Set dynamic properties that the style sheet selects on, and apply the style sheet again."""
    for name, value in properties.items():
        if widget.property(name) != value:
            widget.setProperty(name, value)
            widget.style().polish(widget)
            widget.update()


class Theme(QObject):
    """Styles the application. The theme `system` follows the desktop's color scheme."""

    def __init__(self, parent: QObject, name: ThemeName) -> None:
        super().__init__(parent)
        QApplication.setStyle("Fusion")
        font = QApplication.font()
        font.setPointSizeF(max(font.pointSizeF(), MIN_POINT_SIZE))
        QApplication.setFont(font)
        self.set_name(name)
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_style)

    def set_name(self, name: ThemeName) -> None:
        self._name = name
        self._apply_style()

    def _apply_style(self) -> None:
        is_system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        is_dark = is_system_dark if self._name == "system" else self._name == "dark"
        colors = {name: values[is_dark] for name, values in COLORS.items()}
        palette = QPalette(QColor(colors["surface"]), QColor(colors["window"]))
        for name, roles in _PALETTE_ROLES.items():
            for role in roles:
                palette.setColor(QPalette.ColorRole[role], QColor(colors[name]))
        scales = {"small_size": 0.88, "heading_size": 1.3, "title_size": 2}
        font_sizes = {name: f"{QApplication.font().pointSizeF() * scale:.1f}" for name, scale in scales.items()}
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setPalette(palette)
        template = Template((FOLDER / "window.qss").read_text(encoding="utf-8"))
        application.setStyleSheet(template.substitute(colors | font_sizes, assets=FOLDER.as_posix()))
