"""Score a colorizer or a matte model on photos whose correct results are known."""
