"""Run another project's pipeline with its own defaults, from files on disk to files on disk.

    python run_peer.py ddcolor --checkout DIR --checkpoint FILE --out DIR FILES...
    python run_peer.py rembg --model FILE --out DIR FILES...

It imports nothing of Albumen's, so it runs in whichever environment holds the peer. It prints a line of JSON when the
model is loaded, {"loaded": PEER, "time": TIME}, and one as each photo is written, {"file": PATH, "time": TIME}.
"""

import argparse
import contextlib
import json
import os
import sys
import time
from pathlib import Path


def load_ddcolor(arguments):
    """The calls that the authors' `scripts/infer.py` makes, on a checkout of piddnad/DDColor."""
    sys.path.insert(0, str(arguments.checkout))
    import cv2
    from ddcolor import ColorizationPipeline, DDColor, build_ddcolor_model

    model = build_ddcolor_model(DDColor, model_path=str(arguments.checkpoint), model_size=arguments.size)
    pipeline = ColorizationPipeline(model)

    def process_file(source):
        output_path = arguments.out / source.name
        if not cv2.imwrite(str(output_path), pipeline.process(cv2.imread(str(source)))):
            raise OSError(f"{output_path} could not be written")

    return process_file


def load_rembg(arguments):
    """The calls that `rembg p` makes. Its custom session is U²-Net's with a file of one's own, and never downloads."""
    os.environ["U2NET_HOME"] = str(arguments.model.absolute().parent)
    from rembg import new_session, remove

    session = new_session("u2net_custom", model_path=str(arguments.model))

    def process_file(source):
        (arguments.out / f"{source.stem}.png").write_bytes(remove(source.read_bytes(), session=session))

    return process_file


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    peers = parser.add_subparsers(dest="peer", required=True)
    ddcolor_parser, rembg_parser = peers.add_parser("ddcolor"), peers.add_parser("rembg")
    ddcolor_parser.add_argument("--checkout", type=Path, required=True)
    ddcolor_parser.add_argument("--checkpoint", type=Path, required=True)
    ddcolor_parser.add_argument("--size", choices=["large", "tiny"], default="large")
    rembg_parser.add_argument("--model", type=Path, required=True)
    for peer, load in ((ddcolor_parser, load_ddcolor), (rembg_parser, load_rembg)):
        peer.add_argument("--out", type=Path, required=True)
        peer.add_argument("files", type=Path, nargs="+")
        peer.set_defaults(load=load)
    arguments, event_stream = parser.parse_args(), sys.stdout
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"

    def print_event(**event):
        print(json.dumps(event | {"time": time.time()}), file=event_stream, flush=True)

    # A peer's own output would corrupt the JSON lines.
    with contextlib.redirect_stdout(sys.stderr):
        process_file = arguments.load(arguments)
        print_event(loaded=arguments.peer)
        for source in arguments.files:
            process_file(source)
            print_event(file=str(source))


if __name__ == "__main__":
    main()
