"""Acting on a run. Each answer is a receipt, as the right to act is not the right to read."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.shapes import Arguments, Flag, Shape, Text, Value, Values, remark, warning_field
from workflows.engine import due
from workflows.engine.commands import repair, runs
from workflows.engine.finding import find_run
from workflows.models import Run
from workflows.models.runs import RunStatus


class Receipt(Shape):
    id = serializers.UUIDField()
    status = serializers.ChoiceField(RunStatus.values, help_text="Until a worker follows up.")
    detail = serializers.CharField()
    warning = warning_field()


class Cancel(Arguments):
    reason = remark()


class Resubmit(Arguments):
    input = Values(required=False, help_text="Replaces the run's input.")


class Retry(Arguments):
    node = Text(220)
    reason = remark()


class SetResult(Retry):
    result = Value()
    happened = Flag(required=False, help_text="False if a step whose call was lost had no effect.")


class RunAction(Endpoint):
    def run(self, permission: str) -> Run:
        return find_run(self.user, self.kwargs["id"], or_holder_of=permission).run

    def receipt(self, run: Run, detail: str) -> dict[str, Any]:
        warning = due.missing_worker(run)
        return {"id": run.id, "status": run.status, "detail": detail, "warning": warning}


class CancelRun(RunAction):
    @operation("cancel_run", Cancel, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Cancel a run, as its requester or a holder of `cancel_run`."""
        run = runs.cancel(self.run("cancel_run"), user=self.user, **given)
        return self.receipt(run, _("The run's waits are closed, and no further step will start."))


class ResubmitRun(RunAction):
    @operation("resubmit_run", Resubmit, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Resubmit a run that was sent back, as its requester or a holder of `resubmit_run`."""
        run = runs.resubmit(self.run("resubmit_run"), user=self.user, **given)
        return self.receipt(run, _("A new round will begin."))


class RetryNode(RunAction):
    @operation("retry_node", Retry, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Retry a failed or timed-out node. Needs `retry_run`."""
        run = repair.retry(self.run("retry_run"), user=self.user, **given)
        return self.receipt(run, _("The node will be tried again."))


class SetNodeResult(RunAction):
    @operation("set_result", SetResult, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """End a failed or paused step or event by hand. Needs `set_result`."""
        run = repair.set_result(self.run("set_result"), user=self.user, **given)
        return self.receipt(run, _("The node will end with this result."))
