"""Loaded by pytest wherever this package is installed, so it imports nothing of Django's."""

import sys
from collections.abc import Iterator

import pytest


@pytest.fixture(autouse=True)
def workflows_clock() -> Iterator[None]:
    """Puts back the clock that ``workflows.testing.advance`` moved."""
    yield
    if testing := sys.modules.get("workflows.testing"):
        testing.reset_clock()
