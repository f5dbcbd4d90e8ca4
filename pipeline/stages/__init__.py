"""One module for each stage. They import numpy, OpenCV and the runtimes lazily, so that `--help` stays fast."""
