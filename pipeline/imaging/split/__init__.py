"""Detection of the prints on a flatbed scan or an album page."""
