from django.core.mail.backends.base import BaseEmailBackend

from tests.upgrade.host.models import Mail


class Backend(BaseEmailBackend):
    """Keeps mail in the database, where the process after the upgrade can read it."""

    def send_messages(self, email_messages):
        for message in email_messages:
            [address] = message.to
            Mail.objects.create(address=address, body=message.body)
        return len(email_messages)
