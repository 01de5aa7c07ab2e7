"""Compares what the database holds with what each run's fate should have left there."""

from argparse import Namespace
from collections import Counter, defaultdict

from benchmarks.soak.driving import FATES, Fates
from tests.site.models import Entry
from workflows.models import Event, HistoryEntry, NodeRecord, Run, Wait


def audit(fates: Fates, options: Namespace) -> dict[str, int]:
    """How many there are of each kind of fault."""
    ends = dict(Run.objects.values_list("id", "status"))
    written: dict[str, Counter[str]] = defaultdict(Counter)
    for run, node in Entry.objects.values_list("run", "node").iterator():
        written[run][node] += 1
    checked = set(NodeRecord.objects.filter(name="check", done=True).values_list("run", flat=True))
    missing = doubled = 0
    for key, fate in fates.items():
        expected = Counter(["reserve", "on_end"])
        expected.update(
            {
                "success": ["check", "pay", "ship"],
                "cancelled": ["check", "pay", "undo pay", "undo reserve"],
                "rejected": ["undo reserve", *["check"] * (key in checked)],
            }[fate]
        )
        missing += (expected - written[str(key)]).total()
        doubled += (written[str(key)] - expected).total()
    once = ("node_success", "event_received", "approved", "rejected", *(f"run_{f}" for f in FATES))
    told = Counter(HistoryEntry.objects.filter(kind__in=once).values_list("run", "kind", "node"))
    received = Wait.objects.filter(status="received").count()
    return {
        "runs lost or never started": options.runs - len(ends),
        "runs stuck": Run.objects.filter(ended_at=None).count(),
        "runs with the wrong end": sum(ends.get(key) != fate for key, fate in fates.items()),
        "writes missing": missing,
        "writes doubled or unwanted": doubled,
        "history entries doubled": sum(count > 1 for count in told.values()),
        "events lost or doubled": abs(Event.objects.exclude(used_at=None).count() - received),
        "waits left open": Wait.objects.open().count(),
    }
