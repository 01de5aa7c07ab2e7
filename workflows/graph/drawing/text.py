"""Text in a picture: how wide it is likely to be, and how to shorten and escape it."""

import html
import re
from functools import lru_cache
from unicodedata import east_asian_width

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", text))


@lru_cache(maxsize=1024)
def _em(character: str) -> float:
    if east_asian_width(character) in "WF" or character in "mwMW@%…":
        return 1.0
    return 0.74 if character.isupper() else 0.4 if character in "fijlrt .,:'" else 0.64


def width(text: str, size: int) -> int:
    """The viewer picks the font, so this allows for a wide one."""
    return round(size * sum(map(_em, text)))


def shorten(text: str, size: int, room: int) -> str:
    """Keep the end, which is where generated names differ."""
    if width(text, size) <= room:
        return text
    left, start = room / size - 1, len(text)
    while (left := left - _em(text[start - 1])) >= 0:
        start -= 1
    return "…" + text[start:]
