"""EXIF, IPTC and XMP: extraction from sources and sidecars, editing, and embedding in results."""
