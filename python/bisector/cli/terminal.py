"""Messages for the person at the terminal."""

import re
import sys


def printable(text: str) -> str:
    """Spell out control characters, so that a label can neither break a line nor drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def tell(message: str) -> None:
    """Print one line on stderr, which leaves stdout to the result."""
    print(printable(message), file=sys.stderr)
