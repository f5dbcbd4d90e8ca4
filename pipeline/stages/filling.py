"""What the stages that fill pixels share: their networks, the revert brush, and the audit of what they changed."""

from functools import partial
from typing import TYPE_CHECKING

from ..geometry import Stroke
from .frame import Frame
from .options import StageCorrections
from .protocol import ModelRequest, StageContext

if TYPE_CHECKING:
    import numpy as np

    from ...models.networks.tiled import TileRunner

INPAINTER = ModelRequest("inpaint")
FACES = ModelRequest("builtin", "faces")
FACE_FLAGS = {"face-repaired": "A repair crosses a face. Check that the person still looks right."}
_MIN_FACE_COVERAGE = 0.03
"""The filled share of one patch of a face from which a repair could alter a feature."""


class RevertCorrections(StageCorrections):
    reverts: tuple[Stroke, ...] = ()
    """Automatic repairs leave these areas unchanged."""


def bind_network(context: StageContext, request: ModelRequest) -> TileRunner:
    return partial(context.run_model, context.get_model(request))


def record_fill(frame: Frame, changed: np.ndarray, step: str, *, keep_estimates: bool = True) -> None:
    """Add `changed`, which is 255 at each filled pixel, to the frame's history, overlay and filled share."""
    import cv2

    from ..imaging.resampling import resize_like

    if not (count := cv2.countNonZero(changed)):
        return
    frame.record_change(f"{step}: {100 * count / changed.size:.3g}% of the pixels", keep_estimates=keep_estimates)
    if "filled" in frame.overlays:
        changed = cv2.max(changed, resize_like(frame.overlays["filled"], changed))
    frame.overlays["filled"] = changed
    frame.decisions["filled"] = f"{max(cv2.mean(changed)[0] / 255, 1e-6):.6f}"


def flag_face_repair(frame: Frame, changed: np.ndarray, context: StageContext) -> None:
    from ..imaging.resampling import resize_like

    if changed.any() and "face-repaired" not in frame.flags:
        faces = context.get_estimate(frame, FACES).faces
        assert faces is not None
        if ((faces > 0.5) & (resize_like(changed, faces) > 255 * _MIN_FACE_COVERAGE)).any():
            frame.flags.append("face-repaired")
