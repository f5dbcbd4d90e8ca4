"""Image decoders: one module per format, listed in `registry` and used through `reading`."""
