"""The near spelling of a name that was not found."""

from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

_CANDIDATES = 300  # bounds the time spent on a huge definition that is full of mistakes


def suggest(word: object, known: Collection[str], otherwise: str = "") -> str:
    """The remedy for an unknown word: its near spelling, or else what there is to choose from."""
    if near := get_close_matches(str(word), list(islice(known, _CANDIDATES)), n=1):
        return f'Did you mean "{near[0]}"?'
    if otherwise or not known:
        return otherwise or "There are none to choose from."
    return f"Choose from: {', '.join(islice(known, 25))}."
