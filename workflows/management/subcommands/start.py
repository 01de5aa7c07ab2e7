from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.utils.translation import gettext as _

from workflows.engine import due, reading
from workflows.engine.commands.start import start
from workflows.engine.core.versions import current_graph
from workflows.exceptions import InvalidInput, NotFound
from workflows.graph.values import vet_text
from workflows.management.arguments import Add, Options, read_value, where
from workflows.management.terminal import Terminal, one_line

_EXAMPLES = {
    "integer": "1500",
    "decimal": "1500.25",
    "boolean": "true",
    "date": "2027-01-31",
    "datetime": "2027-01-31T09:00+01:00",
}


def declare(add: Add) -> None:
    parser = add("start", start_run, _("Start a run, and print its id."))
    parser.add_argument("name", metavar="NAME", help=_("the workflow"))
    parser.add_argument("--input", metavar="FILE", help=_("YAML or JSON; - for stdin"))
    parser.add_argument("--user", metavar="USERNAME", help=_("the requester"))
    parser.add_argument("--subject", metavar="PK", help=_("the primary key of the run's subject"))
    parser.add_argument("--idempotency-key", metavar="KEY", help=_("the same key, the same run"))


def start_run(terminal: Terminal, options: Options) -> None:
    path = options["input"]
    source = None if path is None else read_value(path)
    try:
        run = start(
            options["name"],
            source.data if source else None,
            user=_user(options["user"]),
            subject=options["subject"],
            idempotency_key=options["idempotency_key"],
        )
    except InvalidInput as error:
        if not (source and error.fields):
            raise
        declared = current_graph(options["name"]).header.input or {}
        faults = []
        for name, messages in error.fields.items():
            fault = f"{where(path, source.line_of([name]))}: {name}: {' '.join(messages)}"
            if name in declared and (example := _EXAMPLES.get(declared[name].type)):
                fault += " " + _("It is written like %s.") % example
            faults.append(one_line(fault))
        message = "\n".join([_("The input is not valid."), *faults])
        raise InvalidInput(message, code=error.code, fields=error.fields) from None
    terminal.answer(reading.describe(run), str(run.id))
    terminal.note(due.missing_worker(run))


def _user(username: str | None) -> Any:
    if username is None:
        return None
    users: Any = get_user_model()._default_manager
    try:
        return users.get_by_natural_key(vet_text(username, _("The username"), 255))
    except (ObjectDoesNotExist, ValidationError, ValueError):
        raise NotFound(_('There is no user "%s".') % username) from None
