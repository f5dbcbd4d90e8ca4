"""Find source files, and match them to the photos that the journal knows."""
