"""The dimensions that training and inference of the built-in model share."""

PATCH_SIZE = 14
DETAIL_SIZE = 8
"""Pixels per patch side in the chroma, the matte and the gray image that guides them."""
THUMBNAIL_SIZE = 4
"""Pixels per patch side in the Lab image that the classifier reads."""
ENCODER_WIDTH = 384
CLOSE_UP_GRID = (8, 8)
"""Rows and columns of patches in the second pass over a small face."""

BIN_COUNT = 21
BIN_CENTERS = tuple(100 * x * (0.3 + 0.7 * abs(x)) for x in (index / 10 - 1 for index in range(BIN_COUNT)))
"""The Lab a or b of each bin. Logits are flattened as `a_index * BIN_COUNT + b_index`."""
REFERENCE_SPREAD = 12
"""The mean a/b distance from a photo's mean chroma that a style value of 0 stands for."""
CAST_UNIT = 5

SCAN_CLASSES = ("negative", "orange_mask", "document", "target", "monochrome")
"""The classifier's independent logits, in order. `orange_mask` is conditional on `negative`."""
PATCH_CLASSES = ("surround", "faces", "damage")
