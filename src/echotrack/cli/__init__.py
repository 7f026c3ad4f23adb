"""The `echotrack` command: arguments in, progress and messages out."""

import sys

from echotrack.cli.commands import app
from echotrack.cli.interrupts import prompt_interrupts
from echotrack.cli.terminal import allow_any_character, complain
from echotrack.errors import InputError


def main() -> None:
    """Run the command. Bad input, a file that cannot be written or a lack of memory gives one message and status 2."""
    allow_any_character()
    try:
        with prompt_interrupts():
            app(prog_name="echotrack")
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(2)
    except MemoryError as error:
        complain(f"there is not enough memory. {error}")
        sys.exit(2)
