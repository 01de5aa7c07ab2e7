"""A real mail server and a real web endpoint, on loopback."""

import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import django
from aiosmtpd.controller import Controller

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


def smtp_settings(port):
    backend = "django.core.mail.backends.smtp.EmailBackend"
    if django.VERSION < (6, 1):
        return {"EMAIL_BACKEND": backend, "EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": port}
    options = {"host": "127.0.0.1", "port": port}
    return {"MAILERS": {"default": {"BACKEND": backend, "OPTIONS": options}}}


def silent_server():
    """It takes connections, and never says a word."""
    return socket.create_server(("127.0.0.1", 0))


class MailServer:
    def __init__(self):
        self.received, self.refused, self.sessions = [], set(), set()
        self.accepting = threading.Event()
        self.accepting.set()
        with silent_server() as probe:
            self.port = probe.getsockname()[1]
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port)
        self.controller.start()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "450 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.sessions.add(session)
        self.received.append(message)
        await server.loop.run_in_executor(None, self.accepting.wait, 30)
        return "250 OK"

    def close(self):
        self.accepting.set()
        self.controller.stop()


class Endpoint(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received, self.status = [], 204
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/private-token"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        call = SimpleNamespace(body=body, headers=dict(self.headers), json=json.loads(body))
        self.server.received.append(call)
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *args):
        pass
