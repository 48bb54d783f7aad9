"""Messages for the person at the terminal."""

import sys

from bisector.foundations.report import printable


def tell(message: str) -> None:
    """Print one line on stderr, which leaves stdout to the result."""
    print(printable(message), file=sys.stderr)
