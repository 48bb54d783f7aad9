"""Where the tests find their files."""

from pathlib import Path

TESTS = Path(__file__).parents[1]
ROOT, EXPECTED, SAVED = TESTS.parent, TESTS / "expected", TESTS / "saved"
DATA = ROOT / "docs" / "data"
