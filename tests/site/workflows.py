"""Handlers that real workers have too. Each is steered by its node's ``config``."""

import asyncio
import ctypes
import fcntl
import os
import signal
import time
from itertools import count

from tests.site.models import Entry
from workflows import Fail, Pause, handler


@handler("ok")
def ok(ctx):
    return ctx.config.get("result", ctx.item)


@handler("write")
def write(ctx):
    """Writes an entry, then sleeps for ``seconds`` (from the config or the input)."""
    Entry.objects.create(run=ctx.run_id, node=ctx.node, note=ctx.outcome or "")
    return sleep(ctx)


@handler("undo")
def undo(ctx):
    Entry.objects.create(run=ctx.run_id, node=f"undo {ctx.node}")


@handler("sleep")
def sleep(ctx):
    began = time.time()
    time.sleep(ctx.config.get("seconds", ctx.input.get("seconds", 0)))
    return {"began": began, "ended": time.time(), "pid": os.getpid()}


@handler("fail")
def fail(ctx):
    """Fails the first ``times`` attempts, or all."""
    if ctx.attempt <= ctx.config.get("times", ctx.attempt):
        Entry.objects.create(run=ctx.run_id, node=ctx.node, note="must be rolled back")
        raise (Fail if ctx.config.get("final") else RuntimeError)("it broke")
    return write(ctx)


@handler("use_a_desk")
async def use_a_desk(ctx):
    """Returns the number of the first desk that is free: a file, locked until we end or die."""
    for number in count(1):
        with open(f"{ctx.config['desks']}/{number}", "w") as desk:
            try:
                fcntl.flock(desk, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            await Entry.objects.filter(pk=0).aexists()
            await asyncio.sleep(ctx.input.get("seconds", 0.05))
            return number


@handler("pause")
def pause(ctx):
    if ctx.event:
        return {"state": ctx.state, "data": ctx.event.data}
    write(ctx)
    return Pause("settled", state={"attempt": ctx.attempt}, **ctx.config)


@handler("misbehave")
def misbehave(ctx):
    """Does what the input's ``how`` says; with none, it is quick and harmless."""
    match ctx.input.get("how"):
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "spin":
            while True:
                pass
        case "stick in C":
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            while True:
                ctypes.PyDLL(None).sleep(60)
    return sleep(ctx)
