"""The stages, in the order in which they run."""

from typing import Any

from ..metadata.flags import SOURCE_FLAGS
from . import (
    access_copies,
    classify,
    colorize,
    cutout,
    descreen,
    dust,
    enlarge,
    fade,
    fingerprint,
    heal,
    monochrome,
    orient,
    output,
    split,
    tone,
    upright,
)
from .protocol import Stage

STAGES: tuple[Stage[Any, Any], ...] = (
    orient.OrientStage(),
    split.SplitStage(),
    descreen.DescreenStage(),
    classify.ClassifyStage(),
    upright.UprightStage(),
    monochrome.MonochromeStage(),
    fingerprint.FingerprintStage(),
    heal.HealStage(),
    dust.DustStage(),
    fade.FadeStage(),
    enlarge.EnlargeStage(),
    tone.ToneStage(),
    colorize.ColorizeStage(),
    output.OutputStage(),
    cutout.CutoutStage(),
    access_copies.AccessCopyStage(),
)

FLAG_DESCRIPTIONS = {
    **SOURCE_FLAGS,
    **{flag: description for stage in STAGES for flag, description in stage.flags.items()},
    "edited": "This result was edited after Albumen wrote it, so it is left as it is.",
    "old-cutout": "The cut-out was made from an earlier version of this result.",
}
INFORMATIONAL_FLAGS = frozenset({"sheet", "inverted", "document"})
"""Flags that do not call for a review."""
