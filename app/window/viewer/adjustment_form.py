"""The generated controls for the scalar corrections of one or several photos."""

from collections.abc import Callable, Sequence

from ....pipeline import Recipe
from ..controllers.review import Review
from ..state.edits import list_adjustments
from ..state.tile import Tile
from ..widgets.controls import Slider
from ..widgets.option_form import OptionForm


class AdjustmentForm(OptionForm):
    def __init__(self, review: Review, get_tiles: Callable[[], Sequence[Tile]], merge_key: object = None) -> None:
        """With a `merge_key`, all consecutive changes undo as one step. Otherwise each slider drag is one step."""
        options = sorted(
            list_adjustments(), key=lambda option: (option.per_photo, option.optional and not option.per_photo)
        )
        super().__init__(options, self._apply_value, 130)
        self._review, self._get_tiles, self._merge_key = review, get_tiles, merge_key
        self._recipe = Recipe()

    def set_recipe(self, recipe: Recipe) -> None:
        """Show the first photo's corrections. An option that it does not override shows the value in `recipe`."""
        self._recipe, corrections = recipe, self._review.gallery.get_corrections(self._get_tiles()[0])
        effective_recipe, values = corrections.apply_overrides(recipe), dict(corrections)
        for name, option in self._options.items():
            if option.per_photo and (option.kind != "boolean" or values[name] is not None):
                values[name] = getattr(effective_recipe, name)
        self.set_values(values)
        for name, option in self._options.items():
            if option.implies:
                self.rows[name].setVisible(bool(getattr(effective_recipe, option.implies)))

    def _apply_value(self, name: str, value: object) -> None:
        control, option = self.controls[name], self._options[name]
        if option.per_photo and option.kind != "boolean" and value == getattr(self._recipe, name):
            value = None
        merge_key = self._merge_key or ((name, control.drag_count) if isinstance(control, Slider) else None)
        self._review.set_fields(self._get_tiles(), merge_key, **{name: value})
        self.set_recipe(self._recipe)
