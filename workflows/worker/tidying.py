"""What a handler may have left on its thread's connections, which the next one must not find."""

from django.db import DEFAULT_DB_ALIAS, close_old_connections, connections
from django.utils.translation import gettext as _

from workflows.db import lending, statements
from workflows.engine.planning.attempts import CallReport


def tidy_up(report: CallReport, error: BaseException | None) -> CallReport:
    if _drop_open_transaction() and not error:
        return CallReport(kind="error", value=_("It left a transaction open, losing its writes."))
    if error:
        close_old_connections()  # or a broken one, to another database, fails every step
    return report


def _drop_open_transaction() -> bool:
    """Nothing that was written on this connection afterwards would ever be committed."""
    is_open = lending.is_connected() and lending.is_in_transaction(statements.database())
    if is_open:
        statements.database().close()
        del connections[DEFAULT_DB_ALIAS]
    return is_open
