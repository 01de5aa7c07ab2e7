"""How each status looks. The symbols are paths, in a box of 16 around 0,0, so need no font."""

from typing import NamedTuple


class Look(NamedTuple):
    ink: str
    paper: str
    symbol: str


_RING = "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0"
_GREY, _GREEN, _RED = ("#5c6670", "#f6f8fa"), ("#1a7037", "#e6f6ea"), ("#b3202c", "#fdeceb")

PLAIN = Look("#417690", "#f6f8fa", "")
LOOKS = {
    "queued": Look(*_GREY, _RING),
    "running": Look("#0b5cad", "#e3f0fd", "M-4-6L6 0L-4 6Z"),
    "paused": Look("#855c00", "#fff5d6", "M-3-5V5M3-5V5"),
    "blocked": Look(*_RED, "M0-6V1M0 5.5V6"),
    "success": Look(*_GREEN, "M-6 0L-2 5L6-5"),
    "waived": Look(*_GREY, "M-6-4L-2 0L-6 4M1-4L5 0L1 4"),
    "rejected": Look(*_RED, _RING + "M-3 0H3"),
    "timed_out": Look(*_RED, _RING + "M0-3V0H3"),
    "failed": Look(*_RED, "M-5-5L5 5M5-5L-5 5"),
    "skipped": Look(*_GREY, "M-5 0H5"),
    "cancelled": Look(*_GREY, _RING + "M-4 4L4-4"),
}
