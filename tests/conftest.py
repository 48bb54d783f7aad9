import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A background job starts with Ctrl-C ignored, and its tests would then run their fits to the end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
