"""The main job in a new project that has followed only the README's installation steps."""

import base64
import json
import urllib.parse
import urllib.request
from contextlib import suppress
from http.cookiejar import CookieJar

import pytest

from tests.install import host
from tests.support.workers import eventually

WORKFLOW = """
from workflows import Workflow

expense = Workflow(
    "expense", title="Claim for {input.amount}", starters="user:ana",
    input={"amount": {"type": "decimal"}},
)
manager = expense.approval("manager", approvers="user:max")

@expense.step(after=manager)
def pay(ctx):
    return {"paid": ctx.input["amount"]}
"""
IN_CHINESE = """
from django.utils import translation
translation.activate("zh-hans")
print(translation.gettext("My approvals"))
"""
PEOPLE = """
from django.contrib.auth.models import User
User.objects.create_user("ana", password="secret")
User.objects.create_user("max", password="secret", is_staff=True)
"""


class Site:
    def __init__(self, port):
        self.url, self.cookies = f"http://127.0.0.1:{port}", CookieJar()
        self.direct = urllib.request.ProxyHandler({})

    def page(self, path, form=None):
        cookies = urllib.request.HTTPCookieProcessor(self.cookies)
        body = form and urllib.parse.urlencode(form).encode()
        with urllib.request.build_opener(self.direct, cookies).open(self.url + path, body) as got:
            return got.read().decode()

    def is_up(self):
        with suppress(OSError):
            return self.page("/admin/login/")

    def log_in(self, username):
        [token] = [cookie.value for cookie in self.cookies if cookie.name == "csrftoken"]
        form = {"username": username, "password": "secret", "next": "/admin/"}
        self.page("/admin/login/", {**form, "csrfmiddlewaretoken": token})

    def api(self, username, path, body=None):
        basic = base64.b64encode(f"{username}:secret".encode()).decode()
        request = urllib.request.Request(
            f"{self.url}/workflows/api/{path}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Basic {basic}", "Content-Type": "application/json"},
        )
        with urllib.request.build_opener(self.direct).open(request) as got:
            return json.load(got)


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
@pytest.mark.timeout(400)
@pytest.mark.parametrize("package", [host.wheel, host.git_url])
def test_a_new_project_approves_and_pays(tmp_path, package):
    project = host.Host(tmp_path / "project", package(host.source(tmp_path / "source")))
    assert "no issues" in project.manage("check")
    assert "我的审批" in project.manage("shell", "-c", IN_CHINESE)
    project.manage("startapp", "shop")
    project.append("shop/workflows.py", WORKFLOW)
    project.append("mysite/settings.py", 'INSTALLED_APPS += ["shop"]\n')
    project.manage("migrate")
    assert "No changes" in project.manage("makemigrations", "--check")
    project.manage("shell", "-c", PEOPLE)

    port = host.free_port()
    site = Site(port)
    with project.running("runserver", "--noreload", f"127.0.0.1:{port}"):
        eventually(site.is_up, 60)
        run = site.api("ana", "runs/", {"workflow": "expense", "input": {"amount": "12.50"}})
        assert "manage.py workflows worker" in run["reason"]
        with project.running("workflows", "worker"):
            [request] = eventually(lambda: site.api("max", "approvals/")["results"], 60)
            site.log_in("max")
            assert "Claim for 12.50" in site.page("/admin/workflows/approval/")
            assert "Approve" in site.page(f"/admin/workflows/approval/{request['id']}/change/")
            site.api("max", f"approvals/{request['id']}/approve/", {"comment": "Fine"})
            eventually(lambda: site.api("ana", f"runs/{run['id']}/")["status"] == "success", 60)
        assert "{" in site.page("/static/workflows/workflows.css")
        assert (
            "nodes" in json.loads(site.page("/static/workflows/definition.schema.json"))["required"]
        )
    assert '{"paid": "12.50"}' in project.manage("workflows", "show", run["id"])
