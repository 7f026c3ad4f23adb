"""Ctrl-C that is obeyed at once."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from echotrack.cli import INTERRUPTED

GRACE = 1.0  # s


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    """After Ctrl-C, give the block a moment to tidy up, and then end the process.

    Python raises KeyboardInterrupt only once a kernel returns, and then waits for every busy thread. But it writes
    to the wake-up socket straight away. The output folder is safe against an end at any point.
    """
    heard, wake_up = socket.socketpair()
    wake_up.setblocking(False)
    threading.Thread(target=_watch, args=(heard,), daemon=True).start()
    before = signal.set_wakeup_fd(wake_up.fileno())
    try:
        yield
    except SystemError as error:
        # This is how an interrupt comes out of a kernel that is returning its result.
        while isinstance(error.__cause__, SystemError):
            error = error.__cause__
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        sys.exit(INTERRUPTED)
    finally:
        signal.set_wakeup_fd(before)
        wake_up.close()


def _watch(heard: socket.socket) -> None:
    with heard:
        while signals := heard.recv(64):
            if signal.SIGINT in signals:
                time.sleep(GRACE)
                if os.isatty(2):
                    os.write(2, b"\x1b[?25h\n")  # The progress bar had hidden the cursor.
                os._exit(INTERRUPTED)
