"""The `echotrack` command: arguments in, progress and messages out."""

import sys

INTERRUPTED = 130


def main() -> None:
    """Run the command. It is loaded in here, because Ctrl-C may come while it loads."""
    try:
        from echotrack.cli.commands import run

        run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
