"""Model descriptors, and the resolution of names and paths to them."""
