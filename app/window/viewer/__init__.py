"""The single-photo viewer and its correction tools."""
