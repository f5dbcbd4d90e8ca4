"""Training of the built-in color and matte heads, on cached tokens of the frozen backbone."""
