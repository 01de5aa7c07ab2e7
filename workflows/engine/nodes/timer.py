"""A timer waits for a length of time, or until a moment. It rests on that moment."""

from datetime import date, datetime, time

from django.utils.translation import gettext as _

from workflows import calendars, clock
from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import AwaitTime, Behaviour
from workflows.exceptions import InvalidInput
from workflows.graph import durations
from workflows.graph.durations import Computed
from workflows.graph.schema import Timer
from workflows.models import NodeRecord


class TimerBehaviour(Behaviour[Timer]):
    def begin(self, node: Timer, scope: Scope) -> AwaitTime:
        if node.delay is None:
            until = _moment(scope.evaluate(str(node.until)))
            return AwaitTime(until=until, awaited=str(until.timestamp()))
        span = scope.span(node.delay)
        awaited = durations.show(span) if isinstance(node.delay, Computed) else "delay"
        return AwaitTime(until=calendars.after(scope.now, span, scope.run), awaited=awaited)

    def stands(self, record: NodeRecord, action: AwaitTime) -> bool:
        return bool(record.awaited == action.awaited)


def _moment(value: object) -> datetime:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, date):
            full = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
            if 1900 < full.year < 9999:  # beyond these, a change of zone can overflow
                return clock.storable(full)
    except ValueError:
        pass
    raise InvalidInput(_("`until` needs a date or a time, but got %.80r.") % (value,))
