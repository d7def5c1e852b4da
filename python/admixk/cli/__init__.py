"""The command line. It parses arguments and prints; each command is a public Python call."""

import logging
import os
import sys

from admixk.cli.commands import app
from admixk.errors import AdmixkError


def main(arguments: list[str] | None = None) -> None:
    handler = logging.StreamHandler(_CurrentStderr())
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    logger = logging.getLogger("admixk")
    logger.addHandler(handler)
    try:
        app(arguments)
    except AdmixkError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer loci or individuals, or a larger machine.")
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Keep Python from failing again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        logger.removeHandler(handler)


class _CurrentStderr:
    """Follows `sys.stderr`, which the progress bar replaces while it is drawn."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)
