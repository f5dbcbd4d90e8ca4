"""Image encoders: one module per format, listed in `registry` and used through `writing`."""
