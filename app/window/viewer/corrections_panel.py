"""The sidebar panel with the tools and adjustments of the open photo."""

import functools

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from ..commands import COMMANDS
from ..controllers.review import Review
from ..state.edits import reset_photo
from ..text import format_tooltip, tr
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Button, ComboBox, Label, Slider, ToolButton, create_form_row
from ..widgets.layouts import create_column, create_frame, create_row
from .adjustment_form import AdjustmentForm
from .crop_tool import ASPECT_RATIOS
from .tools import BrushTool
from .viewer import Viewer

MAX_BRUSH_RADIUS = 60
MAX_ANGLE = 45
TOOL_COLUMN_COUNT = 3
COMPARE_HELP_TEXT = tr("Drag across the photo to compare before and after. Scroll to zoom.")


class CorrectionsPanel(QWidget):
    def __init__(self, review: Review, commands: CommandRegistry, viewer: Viewer) -> None:
        super().__init__()
        self._review, self._viewer = review, viewer
        self._tool_buttons: dict[str, ToolButton] = {}
        tool_grid = QGridLayout()
        tool_grid.setSpacing(4)
        for index, name in enumerate(viewer.tools):
            command = COMMANDS[f"select_{name}_tool"]
            self._tool_buttons[name] = ToolButton(
                command.text, command.icon_name, functools.partial(viewer.select_tool, name)
            )
            tool_grid.addWidget(self._tool_buttons[name], *divmod(index, TOOL_COLUMN_COUNT))
        self._help_label = Label(role="small", wrap=True)
        self._brush_slider = Slider(tr("Brush size"), 0.03, 1, self._set_brush_size)
        self._brush_slider.set_value(viewer.brush_radius / MAX_BRUSH_RADIUS)
        self._crop_controls, self._outline_controls = self._create_crop_controls(), self._create_outline_controls()
        self.adjustments = AdjustmentForm(review, lambda: [viewer.current_tile])
        self._reset_button = Button(tr("Start over"), lambda: viewer.edit_source(reset_photo), "link")
        rotate_buttons = (commands.create_button(name, icon_only=True) for name in ("rotate_left", "rotate_right"))
        self.setLayout(
            create_column(
                tool_grid,
                self._help_label,
                self._brush_slider.container,
                self._crop_controls,
                self._outline_controls,
                create_row(*rotate_buttons, None, self._reset_button, spacing=6),
                self.adjustments,
                create_row(*(commands.create_button(name, "link") for name in ("copy_edits", "paste_edits")), None),
                None,
            )
        )
        viewer.changed.connect(self._update_view)

    def enterEvent(self, event: QEvent) -> None:
        self._viewer.previews.warm_cache()

    def _create_crop_controls(self) -> QWidget:
        tool = self._viewer.crop_tool
        self._aspect_box = ComboBox(tr("Shape"), ASPECT_RATIOS, tool.set_aspect_ratio)
        self._angle_slider = Slider(
            tr("Straighten"),
            -MAX_ANGLE,
            MAX_ANGLE,
            lambda angle: tool.set_angle(angle, ("angle", self._angle_slider.drag_count)),
            ".1f",
        )
        self._angle_slider.setSingleStep(10)
        self._angle_slider.setPageStep(100)
        buttons = create_row(
            Button(tr("Tall or wide"), tool.swap_orientation),
            Button(tr("Reset"), tool.reset_crop),
            Button(tr("Done"), lambda: self._viewer.select_tool("compare"), "primary"),
            spacing=6,
        )
        return create_frame(create_column(create_form_row(self._aspect_box), self._angle_slider.container, buttons))

    def _create_outline_controls(self) -> QWidget:
        tool = self._viewer.outline_tool
        self._delete_button = Button(tr("Delete"), tool.delete_outline)
        self._reset_outlines_button = Button(tr("Reset"), tool.reset_outlines)
        buttons = Button(tr("Add"), tool.add_outline), self._delete_button, self._reset_outlines_button
        return create_frame(create_row(*buttons, spacing=6))

    def _set_brush_size(self, fraction: float) -> None:
        self._viewer.brush_radius = fraction * MAX_BRUSH_RADIUS

    def _update_view(self) -> None:
        viewer = self._viewer
        tile, tool = viewer.current_tile, viewer.tools[viewer.tool_name]
        for name, button in self._tool_buttons.items():
            button_tool, reason = viewer.tools[name], viewer.get_unavailability_reason(name)
            button.setChecked(name == viewer.tool_name)
            button.setEnabled(not reason)
            button.setVisible(not (button_tool and button_tool.edits_cutout) or bool(tile.cutout_path))
            button.setToolTip(format_tooltip(reason or (button_tool.help_text if button_tool else COMPARE_HELP_TEXT)))
        self._help_label.setText(
            tool.help_text if tool else viewer.get_unavailability_reason("outline") or COMPARE_HELP_TEXT
        )
        self._brush_slider.container.setVisible(isinstance(tool, BrushTool))
        self._crop_controls.setVisible(tool is viewer.crop_tool)
        if tool is viewer.crop_tool:
            self._aspect_box.set_value(viewer.crop_tool.aspect_ratio)
            self._angle_slider.set_value(viewer.crop_tool.box.angle)
        self._outline_controls.setVisible(tool is viewer.outline_tool)
        self._delete_button.setEnabled(viewer.is_sheet)
        self._reset_outlines_button.setEnabled(viewer.corrections.outlines is not None)
        self.adjustments.setEnabled(viewer.is_editable and not viewer.is_sheet)
        if recipe := viewer.previews.recipe:
            self.adjustments.set_recipe(recipe)
        parts = self._review.gallery.get_source_corrections(tile)
        self._reset_button.setEnabled(viewer.is_editable and reset_photo(tile, parts)[tile.part] != viewer.corrections)
