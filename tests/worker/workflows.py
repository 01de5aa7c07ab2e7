"""Handlers that only the workers of these tests have."""

import asyncio
import ctypes
import decimal
import multiprocessing
import os
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

from asgiref.sync import sync_to_async
from django.db import connection, transaction
from django_q.tasks import async_task

from tests.site.models import Entry
from workflows import handler
from workflows.engine.execution import store
from workflows.worker import process_table

process_table._PATIENCE = float(os.environ.get("TEST_PATIENCE", process_table._PATIENCE))


def _die_while_loading(load, run):
    if run.workflow == "unloadable":
        os.kill(os.getpid(), signal.SIGKILL)
    return load(run)


if "TEST_UNLOADABLE" in os.environ:
    store._family_of = partial(_die_while_loading, store._family_of)


@handler("gated")
def gated(ctx):
    """Notes its call, waits for the input's gate to open, and then misbehaves if told ``how``.
    With no gate it is quick. It writes its process's id ``early``, ``late`` or ``never``."""
    write = ctx.input.get("write", "late")
    if write == "early":
        _write(ctx)
    if gate := ctx.input.get("gate"):
        with Path(gate, "calls").open("a") as calls:
            calls.write(f"{os.getpid()}\n")
        while not (Path(gate, "open").exists() or Path(gate, f"open {os.getpid()}").exists()):
            time.sleep(0.02)
    if write == "late":
        _write(ctx)
    if how := ctx.input.get("how"):
        MISDEEDS[how]()
    return os.getpid()


@handler("gated_on_the_subject")
def gated_on_the_subject(ctx):
    return ctx.subject and gated(ctx) and None


@handler("add_a_line")
def add_a_line(ctx):
    ctx.subject.lines.create(price=5)


@handler("pay_total")
def pay_total(ctx):
    Entry.objects.create(run=ctx.run_id, node=ctx.node, note=ctx.subject.total)


@handler("bank.transfer")
def transfer(ctx):
    """Its effect is outside the database: a line in the gate's ``bank`` file."""
    _tell_bank(ctx, f"pay {ctx.idempotency_key}")
    gated(ctx)
    return ctx.idempotency_key


@handler("bank.recall")
def recall(ctx):
    _tell_bank(ctx, f"recall {ctx.result}")


def _tell_bank(ctx, text):
    with Path(ctx.input["gate"], "bank").open("a") as bank:
        bank.write(f"{text}\n")


@handler("async_misdeed")
async def async_misdeed(ctx):
    if ctx.input["how"] == "await":
        await asyncio.sleep(600)
    MISDEEDS[ctx.input["how"]]()


@handler("side.async")
async def side_async(ctx):
    """As ``gated``, on the loop. It uses the ORM before its gate if told to, and after."""
    if ctx.input.get("write") == "early":
        await Entry.objects.acreate(run=ctx.run_id, node=ctx.node, note=os.getpid())
    if gate := ctx.input.get("gate"):
        with Path(gate, "calls").open("a") as calls:
            calls.write(f"{os.getpid()}\n")
        while not Path(gate, "open").exists():
            await asyncio.sleep(0.05)
    await asyncio.sleep(ctx.input.get("seconds", 0))
    if how := ctx.input.get("how"):
        MISDEEDS[how]()
    if how := ctx.input.get("in thread"):
        await sync_to_async(MISDEEDS[how])()
    return os.getpid()


@handler("side.reads")
async def side_reads(ctx):
    await Entry.objects.abulk_create(Entry(run=ctx.run_id, note=n) for n in range(5))
    notes = []
    async for entry in Entry.objects.filter(run=ctx.run_id).order_by("id").aiterator(chunk_size=2):
        notes.append(await Entry.objects.values_list("note", flat=True).aget(pk=entry.pk))
    await asyncio.to_thread(Entry.objects.count)
    return {
        "notes": "".join(notes),
        "requester": ctx.requester.username,
        "amount": int(ctx.subject.amount),
        "large": len(ctx.results["large"]),
    }


@handler("side.writes_late")
async def writes_late(ctx):
    await asyncio.sleep(0.5)
    await Entry.objects.acreate(run=ctx.run_id)


@handler("add_one")
def add_one(ctx):
    ctx.subject.amount += 1
    time.sleep(0.03)
    ctx.subject.save()


@handler("look_slowly")
def look_slowly(ctx):
    return ctx.subject and time.sleep(0.4)


@handler("large")
def large(ctx):
    return "x" * 100_000


@handler("side.holds_a_connection")
def holds_a_connection(ctx):
    _write(ctx)
    time.sleep(0.3)


def _write(ctx):
    Entry.objects.create(run=ctx.run_id, node=ctx.node, note=os.getpid())


def _spin():
    while True:
        pass


def _swallow():
    while True:
        try:  # noqa: SIM105
            time.sleep(600)
        except BaseException:
            pass


def _stick_in_c():
    """Holds the interpreter's lock, and lets no signal in."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while True:
        ctypes.PyDLL(None).sleep(600)


def _query():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"
    slow = {"postgresql": "SELECT pg_sleep(600)", "mysql": "SELECT SLEEP(10)", "sqlite": endless}
    with connection.cursor() as cursor:
        cursor.execute(slow[connection.vendor])


def _terminate_a_fork():
    child = multiprocessing.Process(target=time.sleep, args=(600,))
    child.start()
    while child.is_alive():
        child.terminate()
        child.join(0.1)


def _raw(*statements):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


@handler("side.divides")
async def divides(ctx):
    return str(decimal.Decimal("1234.56") / 1)


_LEAKED = []

MISDEEDS = {
    "die": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exit": lambda: os._exit(0),
    "spin": _spin,
    "sleep": lambda: time.sleep(600),
    "block briefly": lambda: time.sleep(1.6),
    "block for long": lambda: time.sleep(6),
    "leak": lambda: _LEAKED.append(os.urandom(30 << 20)),
    "swallow": _swallow,
    "stick in C": _stick_in_c,
    "query": _query,
    "spawn and stick": lambda: (subprocess.Popen(["sleep", "600"]), _stick_in_c()),
    "terminate a fork": _terminate_a_fork,
    "leave a transaction open": lambda: transaction.atomic().__enter__(),
    "begin in SQL": lambda: _raw("BEGIN"),
    "begin in SQL, and fail": lambda: _raw("BEGIN", "SELECT * FROM nowhere"),
    "round": lambda: setattr(decimal.getcontext(), "prec", 3),
    "queue a task": lambda: async_task("math.floor", 1.5),
}
