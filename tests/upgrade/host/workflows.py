from django.conf import settings

from tests.upgrade.host.models import Effect
from workflows import Pause, Workflow, handler


def record(ctx, name):
    Effect.objects.create(run_id=ctx.run_id, name=name, idempotency_key=ctx.idempotency_key)


def fail_until_upgraded():
    if not settings.UPGRADED:
        raise ConnectionError("The bank is closed.")


@handler("do")
def do(ctx):
    record(ctx, ctx.node)
    return {"done": ctx.node, "input": ctx.input, "feedback": ctx.feedback}


@handler("do_once_upgraded")
def do_once_upgraded(ctx):
    # The row of a failed attempt is rolled back, unless the step has `atomic: false`.
    result = do(ctx)
    fail_until_upgraded()
    return result


@handler("undo")
def undo(ctx):
    record(ctx, f"undo {ctx.result['done']}")


@handler("undo_once_upgraded")
def undo_once_upgraded(ctx):
    fail_until_upgraded()
    undo(ctx)


@handler("end_once_upgraded")
def end_once_upgraded(ctx):
    fail_until_upgraded()
    record(ctx, f"end as {ctx.outcome}")


@handler("quote")
def quote(ctx):
    record(ctx, ctx.node)
    price = ctx.config["after"] if settings.UPGRADED else ctx.config["before"]
    return {"done": ctx.node, "price": price}


@handler("discount")
def discount(ctx):
    record(ctx, ctx.node)
    ctx.subject.amount -= 10
    ctx.subject.save()


@handler("submit")
def submit(ctx):
    record(ctx, "submit")
    return Pause("rendered", state={"format": "pdf"})


@handler("collect")
def collect(ctx):
    record(ctx, "collect")
    return {**ctx.state, **ctx.event.data}


expense = Workflow("expense", input={"amount": {"type": "decimal"}})
review = expense.approval("review", approvers="user:max")


@expense.step(after=review)
def pay(ctx):
    record(ctx, f"pay {ctx.input['amount']!r}")
