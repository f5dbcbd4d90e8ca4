"""The worker's entry point. It reads messages from standard input and exits at end of file."""

import gc
import logging
import os
import sys


def main() -> None:
    # Move both pipes off the standard descriptors before any library loads. Libraries print, and on Windows a DLL
    # that initializes while another thread is blocked reading standard input deadlocks.
    input_pipe, output_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # A thread that returns from a library call should not wait long for the GIL.
    sys.setswitchinterval(0.001)

    import cv2

    from .channel import Channel
    from .messages import Configure
    from .server import Server

    # One photo per core scales better than parallelizing each operation.
    cv2.setNumThreads(1)
    # Collections need not traverse the imported modules.
    gc.freeze()
    channel = Channel(input_pipe, output_pipe)
    logging.getLogger("albumen").addHandler(channel.create_log_handler())
    messages = iter(channel)
    if isinstance(configuration := next(messages, None), Configure):
        server = Server(channel.send_message, configuration)
        for message in messages:
            server.handle_message(message)
    # The parent has exited or was killed. Skip the shutdown, which would wait for running tasks.
    os._exit(0)


if __name__ == "__main__":
    main()
