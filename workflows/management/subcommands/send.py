from django.utils.translation import gettext as _

from workflows.engine import due
from workflows.engine.commands.events import send_event
from workflows.management.arguments import Add, Options, read_value
from workflows.management.terminal import Terminal


def declare(add: Add) -> None:
    parser = add("send", send, _("Send an event to a run, or to a business key."))
    parser.add_argument("name", metavar="EVENT", help=_("the event's name"))
    parser.add_argument("--run", help=_("the id of the run that it is for"))
    parser.add_argument("--key", help=_("or the business key that a wait declared"))
    parser.add_argument("--broadcast", action="store_true", help=_("end every wait open for it"))
    parser.add_argument("--data", metavar="FILE", help=_("YAML or JSON; - for stdin"))
    parser.add_argument("--id", help=_("an id that was seen before is ignored"))
    parser.add_argument("--error", metavar="TEXT", help=_("fail the node with this message"))


def send(terminal: Terminal, options: Options) -> None:
    data = None if options["data"] is None else read_value(options["data"]).data
    given = {name: options[name] for name in ("run", "key", "broadcast", "id", "error")}
    event = send_event(options["name"], data, **given)
    if event.is_duplicate:
        said = _('An event with the id "%s" was already recorded. This one is ignored.')
        said %= event.sender_id
    else:
        said = _('Recorded the event "%s".') % event.name
    answer = {"name": event.name, "id": event.sender_id, "duplicate": event.is_duplicate}
    terminal.answer(answer, said)
    terminal.note(due.missing_worker())
