"""What the steps compute: next to nothing, and the same for every contender."""

import asyncio
import time
from typing import Any

_CALL = 0.2  # seconds that another system takes to answer


def prepare(number: int) -> int:
    return number


def enrich(number: int) -> int:
    return number + 1


def extract(number: int) -> int:
    return number * 2


def publish(enriched: int, extracted: int) -> dict[str, Any]:
    return {"total": enriched + extracted, "at": time.time()}


def call(number: int) -> int:
    time.sleep(_CALL)
    return number + 1


async def call_async(number: int) -> int:
    await asyncio.sleep(_CALL)
    return number + 1


def count(*earlier: int) -> int:
    """One more than all that came before, so that a lost or doubled step shows in the answer."""
    return 1 + sum(earlier)
