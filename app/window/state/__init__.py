"""The state of the window, in classes that do not import Qt."""
