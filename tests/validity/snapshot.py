"""What anybody can read about a run and its children at one moment, by public names."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import workflows
from tests.validity.family import ROOT
from workflows.models import Run

LIVE = ("queued", "running", "paused")
REPAIRABLE = ("failed", "timed_out")


@dataclass(frozen=True)
class Record:
    """A node, or one item of a for_each, as ``describe`` gives it."""

    path: tuple
    run: Run
    progress: dict

    @property
    def name(self):
        return self.path[-1]

    @property
    def status(self):
        return self.progress["status"]

    @property
    def compensation_failed(self):
        return self.progress.get("compensation", {}).get("status") == "failed"


class Snapshot:
    """It reads each thing when first asked, so it must be dropped once anything has changed."""

    def __init__(self):
        self._described = {}

    @cached_property
    def runs(self):
        """Every run by its id. There is only one family in the database."""
        return {run.id: run for run in Run.objects.all()}

    @cached_property
    def by_path(self):
        """The latest run at each path, outer ones first."""
        oldest_first = sorted(self.runs.values(), key=lambda run: run.created_at)
        return dict(sorted({self.path_of(run.id): run for run in oldest_first}.items()))

    @property
    def root(self):
        return self.by_path[ROOT]

    @property
    def copy(self):
        """The amount in the run's copy of its subject."""
        subject = self.describe(ROOT)["subject"]
        return Decimal(subject["values"]["amount"]) if subject else None

    @property
    def blocked(self):
        return [run for run in self.by_path.values() if run.status == "blocked"]

    def path_of(self, run_id):
        run = self.runs[run_id]
        if run.parent_id is None:
            return ROOT
        return (*self.path_of(run.parent_id), run.parent_node)

    def describe(self, run_path):
        if run_path not in self._described:
            self._described[run_path] = workflows.describe(self.by_path[run_path])
        return self._described[run_path]

    def progress(self, path):
        """Of a whole node."""
        return self.describe(path[:-1])["nodes"][path[-1]]

    def parts(self, path):
        """The items of a for_each, or else the node itself."""
        run = self.by_path[path[:-1]]
        progress = self.progress(path)
        if "items" not in progress:
            return [Record(path, run, progress)]
        return [
            Record((*path[:-1], f"{path[-1]}[{index}]"), run, item)
            for index, item in enumerate(progress["items"])
        ]

    def records(self, run_path):
        for name in self.describe(run_path)["nodes"]:
            yield from self.parts((*run_path, name))

    def all_records(self):
        for run_path in self.by_path:
            yield from self.records(run_path)

    def results(self, paths):
        """The results that can be read of these nodes."""
        return {
            path: self.progress(path)["result"]
            for path in paths
            if self.progress(path)["status"] in ("success", "rejected", "waived")
        }

    def winners(self, race):
        return self.progress(race)["result"]

    def open_waits(self, kind):
        """Each with its node's path, in an order that does not depend on ids."""
        found = [
            ((*run_path, wait["node"]), wait)
            for run_path, run in self.by_path.items()
            if run.ended_at is None
            for wait in self.describe(run_path)["waits"]
            if wait["status"] == "open" and wait["kind"] == kind
        ]
        return sorted(found, key=lambda pair: pair[0])
