"""Remove small, conspicuous errors from the built-in model's matte."""

import cv2
import numpy as np

CONFIDENT_LOGIT = 3.0


def _remove_faint_islands(logits: np.ndarray) -> np.ndarray:
    """Drop each connected region that never reaches `CONFIDENT_LOGIT`, unless no region does."""
    count, labels = cv2.connectedComponents((logits > -2).view(np.uint8))
    is_faint = np.bincount(labels[logits > CONFIDENT_LOGIT], minlength=count) == 0
    return logits if is_faint.all() else np.where(is_faint[labels] & (labels > 0), np.float32(-8), logits)


def clean_matte_logits(logits: np.ndarray) -> np.ndarray:
    """Remove faint islands, then faint holes."""
    return -_remove_faint_islands(-_remove_faint_islands(logits))
