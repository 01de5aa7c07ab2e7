"""A mail backend that keeps each mail for the demo's Mail page, and sends none."""

from collections.abc import Sequence

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from project.demo.models import Mail


class Backend(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            html = next((each.content for each in getattr(message, "alternatives", ())), "")
            Mail.objects.create(
                to=", ".join(message.to),
                subject=str(message.subject),
                text=str(message.body),
                html=html,
            )
        return len(email_messages)
