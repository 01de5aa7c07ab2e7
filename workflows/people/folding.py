"""Comparing text without regard to case, in the same way on every database.

No two of them agree on what the lower case of "É" or "ß" is, so they are given a regular
expression that spells out each way of writing the text.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from unicodedata import normalize

from django.db.models import Q

_MOST_WORDS = 10
_LAST_CASED = 0x1E943  # no later character has a case
_LONGEST_FOLD = 3  # characters that one can become


def fold(text: str) -> str:
    return normalize("NFC", text.strip()).casefold()


def containing(text: str, columns: Collection[str]) -> Q:
    """For a search: each of the first ten words is in one of the columns."""
    found = Q()
    for word in text.split()[:_MOST_WORDS]:
        found &= _matching(_pattern(fold(word)), columns)
    return found


def equalling(names: Collection[str], columns: Collection[str]) -> Q:
    """One of the columns is one of these folded names. MySQL may find more, so check its rows."""
    return _matching(f"^(?:{'|'.join(map(_pattern, names))})$", columns)


def _matching(pattern: str, columns: Collection[str]) -> Q:
    return Q(*((f"{column}__iregex", pattern) for column in columns), _connector=Q.OR)


def _pattern(folded: str) -> str:
    """Every database ignores the case of ASCII letters by itself."""
    places = [[re.escape(character)] for character in folded]
    for start in range(len(folded)):
        for end in range(start + 1, min(start + _LONGEST_FOLD, len(folded)) + 1):
            for other in _unfoldings().get(folded[start:end], ()):
                places[start].append(other)
                for covered in places[start + 1 : end]:  # "ß" stands for the second "s" too
                    covered.append(f"(?<={other})")
    return "".join(f"(?:{'|'.join(ways)})" if ways[1:] else ways[0] for ways in places)


@cache
def _unfoldings() -> dict[str, list[str]]:
    """For a folded text, the other characters beyond ASCII that fold to it."""
    found = defaultdict(list)
    for character in map(chr, range(128, _LAST_CASED + 1)):
        if character.casefold() != character:
            found[character.casefold()].append(character)
    return found
