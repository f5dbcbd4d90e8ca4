"""Make a worker process misbehave on one photo."""

import os

FAULTY_WIDTH = 77
SITECUSTOMIZE = """
import sys
if sys.orig_argv[-1].endswith("executors.local"):
    import ctypes, os, signal, time
    from albumen.pipeline.readers import reading

    decode_page = reading.decode_page

    def decode_page_with_fault(source, *arguments, **options):
        if reading.read_header(source).pages[0].width == {width}:
            {statement}
        return decode_page(source, *arguments, **options)

    reading.decode_page = decode_page_with_fault
"""


def create_fault_environment(directory, statement):
    """Variables that make a worker process execute `statement` when it decodes a photo of `FAULTY_WIDTH`."""
    directory.mkdir(exist_ok=True)
    (directory / "sitecustomize.py").write_text(SITECUSTOMIZE.format(width=FAULTY_WIDTH, statement=statement))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))}
