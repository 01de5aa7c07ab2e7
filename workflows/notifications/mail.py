"""Writes a delivery as a mail, and hands it to Django's mail backend."""

from contextlib import suppress
from typing import Any

from django.core import mail
from django.template.loader import render_to_string
from django.utils.text import Truncator

from workflows.models import Delivery
from workflows.notifications import contents, recipients

TIMEOUT = 15  # seconds. Django's default is to wait for ever.


class Mailer:
    """Keeps one connection for as long as it works."""

    def __init__(self) -> None:
        self._backend: Any = None

    def send(self, delivery: Delivery) -> bool:
        person = recipients.find(delivery.recipient)
        if person is None or (context := contents.context_for(delivery, person)) is None:
            return False
        message = _compose(delivery, person.email, context)
        try:
            if self._backend is None:
                self._backend = _backend()
                self._backend.open()
            self._backend.send_messages([message])
        except Exception:
            self.close()
            raise
        return True

    def close(self) -> None:
        backend, self._backend = self._backend, None
        if backend is not None:
            with suppress(OSError):  # what it accepted is sent, however it says goodbye
                backend.close()


def _backend() -> Any:
    mailers = getattr(mail, "mailers", None)  # new in Django 6.1
    backend = mail.get_connection() if mailers is None else mailers.default
    if getattr(backend, "timeout", TIMEOUT) is None:
        backend.timeout = TIMEOUT  # type: ignore[union-attr]
    return backend


def _compose(delivery: Delivery, address: str, context: dict[str, Any]) -> mail.EmailMessage:
    def render(ending: str) -> str:
        names = [f"workflows/mail/{name}{ending}" for name in (delivery.kind, "message")]
        return render_to_string(names, context).strip()

    # "=?" would begin an encoded word, which can hold a line break of its own.
    subject = " ".join(render("_subject.txt").split()).replace("=?", "= ?")
    message = mail.EmailMultiAlternatives(
        subject=Truncator(subject).chars(200),
        body=render(".txt") + "\n",
        to=[address],
        headers={
            # The same on every attempt, so that mail systems can drop a double.
            "Message-ID": f"<{delivery.id}@{mail.DNS_NAME}>",
            "Auto-Submitted": "auto-generated",
        },
    )
    message.attach_alternative(render(".html"), "text/html")
    return message
