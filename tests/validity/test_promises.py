"""Plays random workflows with random moves, and checks the engine against a ledger of its own.

1. No handler runs below an approval whose basis has changed (``votes.py``).
2. No step is done twice unless it was undone or says ``redo: true`` (``effects.py``).

VALIDITY_SEED is the first seed, and VALIDITY_SEEDS is how many to play. With ``-s``, a search also
prints how deep its runs went:

    VALIDITY_SEED=1000 VALIDITY_SEEDS=20000 pytest -s tests/validity
"""

import logging
import os
import time
import traceback
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random
from unittest import mock

import pytest
from django.contrib.auth.models import Group, User
from django.db import transaction

from tests.validity.family import ROOT
from tests.validity.finishing import finish
from tests.validity.graphs import random_family
from tests.validity.moves import RandomMoves
from tests.validity.people import People
from tests.validity.violation import Violation
from tests.validity.worker import as_if_runs_were_large
from tests.validity.world import World
from workflows import DefinitionError

FIRST_SEED = int(os.environ.get("VALIDITY_SEED", 0))
QUICK_SEEDS = 40
SLOW_SEEDS = 400
MOST_UNPUBLISHABLE = 0.1

if "VALIDITY_SEEDS" in os.environ:
    last = FIRST_SEED + int(os.environ["VALIDITY_SEEDS"])
    SEARCHES = [pytest.param(range(FIRST_SEED, last), id="chosen", marks=pytest.mark.timeout(0))]
else:
    middle = FIRST_SEED + QUICK_SEEDS
    SEARCHES = [
        pytest.param(range(FIRST_SEED, middle), id="quick"),
        pytest.param(range(middle, middle + SLOW_SEEDS), id="slow", marks=pytest.mark.slow),
    ]


@pytest.fixture
def users(db):
    """The requester, and then the approvers."""
    names = ("ana", "amy", "bob", "cat", "dan")
    requester, *approvers = (User.objects.create(username=name) for name in names)
    Group.objects.create(name="Approvers").user_set.set(approvers)
    return requester, approvers


@pytest.fixture(autouse=True)
def no_mail_or_handler_logs(settings, monkeypatch):
    settings.WORKFLOWS = {**settings.WORKFLOWS, "MAIL": []}
    monkeypatch.setattr(logging.getLogger("workflows.handlers"), "disabled", True)


@pytest.mark.parametrize("seeds", SEARCHES)
def test_the_promises_hold_whatever_happens(seeds, users):
    search = Search()
    began = time.perf_counter()
    for seed in seeds:
        search.play(seed, *users)
    print(f"\n{len(seeds)} seeds, {(time.perf_counter() - began) / len(seeds):.3f} s each")
    for landmark, times in search.reached.most_common():
        print(f"{times / len(seeds):7.1%} {landmark}")
    if search.failing_seeds:
        pytest.fail(search.report(), pytrace=False)
    assert search.reached["unpublishable"] <= max(1, MOST_UNPUBLISHABLE * len(seeds))


class Search:
    """It goes on after a failure, and keeps the shortest story of each kind."""

    def __init__(self):
        self.reached = Counter()
        self.failing_seeds = defaultdict(list)
        self.stories = {}

    def play(self, seed, requester, approvers):
        rng = Random(seed)
        world = World(rng, random_family(rng))
        people = People(world, requester, approvers)
        size = as_if_runs_were_large() if seed % 2 else nullcontext()
        try:
            with size, rolled_back(), repeatable_time():
                world.start(requester)
                RandomMoves(world, people).play()
                finish(world, people)
                world.reached.add(f"ended as {world.snapshot.root.status}")
                if any(run.round > 1 for run in world.snapshot.runs.values()):
                    world.reached.add("second round")
                for kind in ("task", "race", "repeat_until"):
                    if f"'{kind}'" in str(world.family.documents):
                        world.reached.add(f"has a {kind}")
                if set(world.snapshot.by_path) != {ROOT}:
                    world.reached.add("child run")
        except DefinitionError:
            world.reached.add("unpublishable")
        except Violation as violation:
            self._failed(seed, world, violation.kind, str(violation))
        except Exception as error:
            self._failed(seed, world, f"unexpected {type(error).__name__}", traceback.format_exc())
        self.reached.update(world.reached)

    def report(self):
        lines = ["Broken promises, with the first seeds that show each:"]
        for kind, seeds in sorted(self.failing_seeds.items(), key=lambda pair: -len(pair[1])):
            lines.append(f"{len(seeds):6} {kind}: {seeds[:8]}")
        for story in self.stories.values():
            lines += ["", *story]
        return "\n".join(lines)

    def _failed(self, seed, world, kind, message):
        self.failing_seeds[kind].append(seed)
        story = [f"=== VALIDITY_SEED={seed} VALIDITY_SEEDS=1"]
        for document in world.family.documents:
            story.append(str({key: value for key, value in document.items() if key != "nodes"}))
            story += [f"  {name}: {node}" for name, node in document["nodes"].items()]
        story += [*world.log, f"!!! {message}"]
        self.stories[kind] = min(self.stories.get(kind, story), story, key=len)


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@contextmanager
def repeatable_time():
    """A worker batches by how long things take, so real clocks would make seeds unrepeatable."""
    start = datetime(2030, 1, 1, tzinfo=UTC)
    ticks = count()
    seconds = count(step=0.011)
    with (
        mock.patch(
            "django.utils.timezone.now", lambda: start + timedelta(microseconds=next(ticks))
        ),
        mock.patch("time.monotonic", lambda: next(seconds)),
    ):
        yield
