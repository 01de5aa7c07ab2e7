"""The REST API as a caller meets it."""

import json

from django.test import Client

ROOT = "/workflows/api/"


class Caller:
    """Logged in as ``user``, or sending ``headers``, or anonymous."""

    def __init__(self, user=None, **headers):
        self.client = Client(headers=headers)
        if user:
            self.client.force_login(user)

    def call(self, method, path, body=None, **headers):
        """``body`` is sent as JSON, unless it is already text or bytes."""
        content = body if isinstance(body, str | bytes | None) else json.dumps(body)
        path = path if path.startswith(("/", "http")) else ROOT + path
        return self.client.generic(method, path, content or "", "application/json", headers=headers)

    def get(self, path, status=200):
        return answer(self.call("GET", path), status)

    def post(self, path, body=None, status=200, **headers):
        return answer(self.call("POST", path, body, **headers), status)

    def ids(self, path):
        """The ids on every page of a list."""
        found = []
        while path:
            page = self.get(path)
            found += [each["id"] for each in page["results"]]
            path = page["next"]
        return found


def answer(response, status):
    assert response.status_code == status, response.content[:2000]
    body = response.json()
    if status >= 400:
        assert body.keys() - {"fields"} == {"code", "detail"}
    return body
