"""The fixture that `minidyn_autouse` adds to a suite."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _minidyn_autouse(minidyn_session: object) -> None:
    """Starts the session before the suite's own fixtures, so that what they seed is kept."""
