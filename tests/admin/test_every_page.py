"""What must hold on all of the operator's pages."""

import re
import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve

import workflows
from tests.support.admin import token, url
from tests.support.runs import approval, approve, event, person, step, wait
from workflows.models import Definition, Event, HistoryEntry, Run, Wait
from workflows.testing import advance

pytestmark = pytest.mark.django_db

MARKUP = "<img src=x onerror=alert(1)>"


def busy_run(text="secret", size=1):
    """A run with a result, a failure, a vote, a comment and open waits, all named ``text``."""
    boss = person(f"boss{uuid.uuid4().hex}", first_name=text)

    @workflows.handler(f"raise {boss}")
    def fail(ctx):
        raise ValueError(text)

    asks = {"approvers": f"user:{boss}", "title": text, "fields": {text: {"help": text}}}
    nodes = {text: step(f"raise {boss}"), "short": approval(f"group:{text}")}
    for n in range(size):
        nodes[f"made{n}"] = step(config={"result": {text: [text]}})
        nodes[f"signed{n}"], nodes[f"open{n}"] = approval(**asks), approval(**asks)
        nodes[f"wait{n}"] = event(text, key="input.note")
    fields = {"note": {"label": text, "help": text}}
    header = {"name": text, "title": "{input.note}", "description": text, "input": fields}
    workflows.publish({**header, "nodes": {"first": step()}})
    workflows.publish({**header, "nodes": nodes})
    run = workflows.start(text, {"note": text}, user=person(f"asker{boss}", first_name=text))
    advance(0)
    for n in range(size):
        approve(run, f"signed{n}", boss, comment=text, data={text: text})
    workflows.comment(run, text, user=boss)
    advance("4d")
    return run


def lists():
    return [url(f"{name}_changelist") for name in ("run", "wait", "definition", "report")]


def pages_of(run):
    flow, node = Definition.objects.get(name=run.workflow), run.workflow
    return [
        *(url(f"run_{name}", run) for name in ("change", "cancel", "resubmit")),
        *(url(f"run_{name}", run, node=node) for name in ("node", "retry", "set_result")),
        *(url("run_node", run, node=name) for name in ("made0", "signed0", "wait0")),
        url("wait_send", wait(run, "wait0")),
        *(url(f"definition_{name}", flow) for name in ("change", "edit", "try", "start")),
    ]


def facts():
    models = (Run, Wait, HistoryEntry, Event, Definition)
    return [list(model.objects.order_by("pk").values()) for model in models]


def test_markup_is_shown_as_text(root):
    for address in [*pages_of(busy_run(MARKUP)), *lists()]:
        page = root.get(address)
        assert page.status_code == 200, address
        assert "&lt;img src=x" in page.text, address
        assert "<img src=x" not in page.text, address
        assert not re.search(r"<style|\sstyle=|<script(?![^>]*src=)", page.text), address


def test_a_staff_user_with_no_permissions_learns_nothing_and_changes_nothing(staff):
    run, nobody = busy_run(), staff("nobody")
    before, form = facts(), {"text": "Hi", "name": "secret", "id": token(), "key": token()}
    closed = [*pages_of(run), *lists()[1:], url("run_comment", run), url("definition_add")]
    closed += [url("report_export", "blocked"), url("wait_change", wait(run, "open0"))]
    for address in closed:
        for answer in (nobody.get(address), nobody.post(address, form)):
            assert answer.status_code in (403, 404), address
    for query in ({}, {"q": run.pk}, {"status": "blocked"}, {"_facets": 1}):
        page = nobody.get(url("run_changelist", **query))
        assert "0 runs" in page.text
        assert "secret" not in page.text
    for name in ("change", "history", "delete", "node", "cancel"):
        real, unreal = (nobody.get(url(f"run_{name}", each)) for each in (run, uuid.uuid4()))
        assert real.status_code == unreal.status_code != 200
    assert facts() == before


def test_seeing_a_run_gives_no_right_to_act_on_it(staff):
    run, viewer = busy_run(), staff("viewer", perms="view_run view_definition")
    before, page = facts(), viewer.get(url("run_change", run)).text
    flow = Definition.objects.get()
    actions = [url(f"run_{name}", run) for name in ("cancel", "resubmit", "comment")]
    actions += [url(f"run_{name}", run, node="secret") for name in ("retry", "set_result")]
    actions += [url("wait_send", wait(run, "wait0")), url("definition_add")]
    for address in [*actions, url("definition_edit", flow), url("definition_start", flow)]:
        assert address not in page
        assert viewer.post(address, {"text": "Hi"}).status_code == 403, address
    assert facts() == before


@pytest.mark.parametrize("perms", ["", "view_run", "add_event retry_run set_result add_definition"])
def test_a_page_offers_no_link_that_would_be_refused(staff, perms):
    run, user = busy_run(), staff("ana", perms=perms)
    Run.objects.update(requester=user.user)
    content = user.get(url("run_change", run)).text.partition('id="content"')[2]
    links = set(re.findall(r'href="(/admin/[^"]+)"', content))
    assert url("run_cancel", run) in links
    assert {link: user.get(link).status_code for link in links} == dict.fromkeys(links, 200)


def test_not_even_a_superuser_adds_edits_or_deletes_a_row(root):
    run = busy_run()
    before, form = facts(), {"post": "yes", "status": "success", "action": "delete_selected"}
    for name, row in (
        ("run", run),
        ("wait", wait(run, "open0")),
        ("definition", run.version.definition),
    ):
        for address in (url(f"{name}_change", row), url(f"{name}_delete", row)):
            assert root.post(address, form).status_code == 403, address
        root.post(url(f"{name}_changelist"), {**form, "_selected_action": row.pk, "index": 0})
    for name in ("run", "wait", "report"):
        assert root.post(url(f"{name}_add"), form).status_code == 403
    assert facts() == before


def test_queries_do_not_grow_with_the_rows_shown(root):
    def queries(run):
        counts = []
        for address in [*lists(), *pages_of(run)]:
            with CaptureQueriesContext(connection) as made:
                root.get(address)
            counts.append(len(made))
        return counts

    few = queries(busy_run("one"))
    busy_run("two")
    assert queries(busy_run("three", size=4)) == few


def test_no_page_runs_in_the_requests_transaction():
    for address in pages_of(busy_run()):
        assert resolve(address.partition("?")[0]).func._non_atomic_requests == {"default"}


@pytest.mark.urls("tests.admin.site")
def test_on_a_custom_site_every_link_stays_on_that_site(root):
    run = busy_run()
    for address in [*lists(), *pages_of(run)]:
        page = root.get(address.replace("/admin/", "/office/", 1))
        assert page.status_code == 200
        assert not re.search('(href|action)="/admin/', page.text), address
    done = root.post(url("run_cancel", run).replace("/admin/", "/office/", 1))
    assert done.url.startswith("/office/")
