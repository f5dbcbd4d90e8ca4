"""The persistent state of an output directory."""
