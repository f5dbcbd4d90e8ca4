"""The built-in model: one encoder pass gives color, a matte and a classification of the scan."""
