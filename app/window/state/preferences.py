"""The settings that persist between sessions."""

from typing import Literal

from pydantic import AliasChoices, BaseModel, Field

from ....pipeline import Recipe, Resources

type ThemeName = Literal["system", "light", "dark"]


class Preferences(BaseModel):
    recipe: Recipe = Recipe()
    """The initial recipe of a batch whose output directory stores none."""
    resources: Resources = Resources()
    quiet_pace: float = Field(default=10, gt=0)
    theme: ThemeName = "system"
    geometry: str = ""
    last_directory: str = Field(default="", validation_alias=AliasChoices("last_directory", "last_folder"))
    recent_colors: list[str] = []
    """As `#rrggbb`, most recent first."""
