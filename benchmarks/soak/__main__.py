"""Drives many runs through real workers while killing their processes at random, then audits them.

    DATABASE_URL=postgres://postgres@127.0.0.1/postgres python -m benchmarks.soak

It makes a scratch database on that server, or without DATABASE_URL a SQLite file, and drops it
afterwards. It prints its figures as JSON, and exits with 1 if the audit finds any fault.
"""

import argparse
import json
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.db import connection

from benchmarks.soak.auditing import audit
from benchmarks.soak.driving import LIMIT, drive, places_left
from benchmarks.soak.killing import Killer
from tests.site.models import Entry


def soak(options: argparse.Namespace) -> dict[str, Any]:
    killer, began = Killer(options), time.monotonic()
    killer.start()
    try:
        fates, stall = drive(options, killer)
        seconds = time.monotonic() - began
        faults = audit(fates, options)
        faults["places leaked"] = LIMIT - places_left(options)
    finally:
        orphans = killer.finish()
    faults["calls past the limit"] = max(len(list(Path(options.desks).iterdir())) - LIMIT, 0)
    version = ".".join(map(str, connection.get_database_version()))
    return {
        "database": f"{connection.display_name} {version}",
        "seed": options.seed,
        "clusters": len(killer.clusters),
        "workers in each": options.workers,
        "runs": {"all": len(fates), **Counter(fates.values())},
        "kills": {"all": killer.kills.total(), **killer.kills},
        "atomic writes": Entry.objects.count(),
        "seconds": round(seconds),
        "longest stall in seconds": round(stall, 1),
        "faults": {**faults, "orphan processes": orphans},
    }


def main() -> int:
    share = 1 if connection.vendor == "postgresql" else 10
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.soak",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--runs", type=int, default=10_000 // share, help="default: %(default)s")
    parser.add_argument("--kills", type=int, default=200 // share, help="default: %(default)s")
    parser.add_argument("--workers", type=int, default=2, help="in each cluster; default: 2")
    parser.add_argument("--threads", type=int, default=8, help="in the first; default: 8")
    parser.add_argument("--seed", type=int, default=1, help="for fates and victims; default: 1")
    parser.add_argument("--timeout", type=int, default=1800, help="seconds; default: 1800")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that it still cleans up

    original = connection.settings_dict["NAME"]
    scratch = connection.creation.create_test_db(verbosity=0, autoclobber=True)
    try:
        with TemporaryDirectory() as options.desks:
            figures = soak(options)
    finally:
        connection.creation.destroy_test_db(original, verbosity=0)
        Path(f"{scratch}-worker.lock").unlink(missing_ok=True)
    print(json.dumps(figures, indent=2))
    return int(any(figures["faults"].values()))


if __name__ == "__main__":
    sys.exit(main())
