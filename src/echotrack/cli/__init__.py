"""The `echotrack` command: arguments in, progress and messages out."""

import sys

from echotrack.cli.commands import app
from echotrack.cli.terminal import complain
from echotrack.errors import InputError


def main() -> None:
    """Run the command. Bad input, or a file that cannot be written, gives one message and exit status 2."""
    try:
        app(prog_name="echotrack")
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(2)
