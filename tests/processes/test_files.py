"""Files in fields: keeping them, sending them to those who may see them, and removing them."""

import hashlib
import json
import re
from datetime import datetime
from io import StringIO
from itertools import product
from pathlib import Path
from unittest import mock

import pytest
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import transaction
from django.urls import reverse

import workflows
from tests.engine.rewinds.support import (
    go_round,
    named,
    say_yes,
)
from tests.site.models import Order
from tests.support.api import ROOT, answer
from tests.support.pages import account_path, link, text, visitor
from tests.support.runs import (
    approval,
    begin,
    child,
    complete,
    define,
    event,
    node,
    person,
    send,
    step,
    task,
    wait,
)
from workflows import (
    Conflict,
    DefinitionError,
    InvalidInput,
    NotAllowed,
    inbox,
)
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


DOC = {"doc": {"type": "file", "extensions": ["pdf", "html"], "max_size": "1 kB"}}
PAGE = b"<script>alert(1)</script>"

pytestmark = [pytestmark, pytest.mark.usefixtures("storage")]


def upload(name="a.pdf", content=b"%PDF"):
    return SimpleUploadedFile(name, content, "text/html")


def kept(storage):
    return [path for path in storage.rglob("*") if path.is_file()]


def paths(file):
    return [reverse("workflows:file", args=[file["id"]]), f"{ROOT}files/{file['id']}/"]


def answers(user, file):
    return {visitor(user).get(path).status_code for path in paths(file)}


def test_a_handler_gets_a_file_and_results_hold_its_name_size_and_digest(storage):
    def read(ctx):
        with ctx.input["doc"].open() as file:
            return [isinstance(file, File), file.read().decode(), ctx.input["doc"]]

    define({"read": step(named(read), when="input.doc.size == 4")}, input=DOC)
    run = workflows.start("flow", {"doc": ContentFile(b"%PDF", "..\\..\\a.PDF")})
    drain()

    is_file, content, file = node(run, "read")["result"]
    assert (is_file, content, file["name"], file["size"]) == (True, "%PDF", "a.PDF", 4)
    assert file["sha256"] == hashlib.sha256(b"%PDF").hexdigest()
    assert [path.name for path in kept(storage)] == [file["id"]]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (upload("a.exe"), "not one of these kinds"),
        (upload(content=b"x" * 1025), "larger than the limit"),
        (upload(content=b""), "is empty"),
        ([upload(), upload()], "no more files than 1"),
        ("/etc/passwd", "Expected an upload"),
        ({"id": "../../etc/passwd"}, "Expected an upload"),
        (None, "required"),
    ],
)
def test_anything_else_is_refused_and_nothing_is_kept(value, message, cleo, storage):
    run = begin({"work": task(fields=DOC)})
    with pytest.raises(InvalidInput, match=message):
        workflows.complete(wait(run, "work"), user=cleo, data={"doc": value})
    assert kept(storage) == []


def test_nor_is_a_strangers_upload_kept(fin, storage):
    with pytest.raises(NotAllowed):
        workflows.complete(
            wait(begin({"work": task(fields=DOC)}), "work"), user=fin, data={"doc": upload()}
        )
    assert kept(storage) == []


def test_a_file_of_this_run_can_be_given_again_but_not_one_of_another(cleo):
    define({"work": task(fields=DOC)}, input=DOC)
    run, other = workflows.start_many("flow", [{"doc": upload()}, {"doc": upload()}])
    drain()
    for foreign in (other.input["doc"], workflows.describe(other)["input"]["doc"]):
        with pytest.raises(InvalidInput):
            workflows.complete(wait(run, "work"), user=cleo, data={"doc": foreign})
        with pytest.raises(InvalidInput):
            workflows.start("flow", {"doc": foreign})
    own = workflows.describe(run)["input"]["doc"]
    complete(run, "work", cleo, data={"doc": {"id": own["id"]}})
    assert node(run, "work")["result"]["data"]["doc"] == own


def test_a_repeated_start_or_completion_is_the_same_if_its_file_is(cleo, storage):
    define({"work": task(fields=DOC)}, input=DOC)
    [run] = {workflows.start("flow", {"doc": upload()}, idempotency_key="k") for _ in range(2)}
    with pytest.raises(Conflict):
        workflows.start("flow", {"doc": upload(content=b"other")}, idempotency_key="k")
    drain()
    request = wait(run, "work")
    for _ in range(2):
        workflows.complete(request, user=cleo, data={"doc": upload()})
    assert len(kept(storage)) == 2


def test_its_link_gives_404_to_whoever_cannot_see_its_node_and_never_renders(ana, max_, fin, cleo):
    run = begin({
        "before": approval("user:fin"),
        "work": task(after="before", fields=DOC),
        "after": approval(after="work"),
    }, user=ana)  # fmt: skip
    say_yes(fin)
    complete(run, "work", cleo, data={"doc": upload("a.html", PAGE)})
    file = node(run, "work")["result"]["data"]["doc"]

    for user in (fin, person("stranger", is_staff=True)):
        assert answers(user, file) == {404}
    assert answers(None, file) == {302, 403}
    assert paths(file)[0] in visitor(max_).get(account_path(wait(run, "after"))).text
    for user, path in product((ana, cleo, max_), paths(file)):
        response = visitor(user).get(path)
        assert response.getvalue() == PAGE
        assert response["Content-Type"] == "application/octet-stream"
        assert response["Content-Disposition"] == 'attachment; filename="a.html"'
        assert "no-store" in response["Cache-Control"]


def test_a_childs_approver_and_a_links_holder_get_only_what_they_are_shown(max_):
    define({"ask": approval(["user:max", "email:counsel@example.com"])}, "inner", input=DOC)
    define({"inner": child(input={"doc": "input.doc"})}, input={**DOC, "secret": DOC["doc"]})
    run = workflows.start("flow", {"doc": upload(), "secret": upload()})
    drain()
    files, path = workflows.describe(run)["input"], link(inbox(max_).get())

    assert (answers(max_, files["doc"]), answers(max_, files["secret"])) == ({200}, {404})
    doc, secret = (f"{path}file/{files[name]['id']}/" for name in ("doc", "secret"))
    assert doc in visitor().get(path).text
    assert [visitor().get(each).status_code for each in (doc, secret)] == [200, 404]
    say_yes(max_)
    assert visitor().get(doc).status_code == 404


def test_rest_takes_multipart(cleo):
    fields = {**DOC, "more": {"type": "file", "multiple": True}, "pages": {"type": "integer"}}
    define({"work": task(fields=fields, outcomes=["done", "not"])}, input=DOC, starters="user:cleo")
    client = visitor(cleo)
    started = answer(client.post(f"{ROOT}runs/", {"workflow": "flow", "input.doc": upload()}), 201)
    drain()
    body = {
        "outcome": "done",
        "data": json.dumps({"doc": started["input"]["doc"]}),
        "data.pages": "3",
        "data.more": [upload("b.txt"), upload("c.txt")],
    }
    path = f"{ROOT}approvals/{inbox(cleo).get().pk}/complete/"
    foreign = {"Authorization": "Basic Y2xlbzpzZWNyZXQ=", "Sec-Fetch-Site": "cross-site"}
    answer(visitor().post(path, {"outcome": "done"}, headers=foreign), 403)

    [vote] = answer(client.post(path, body), 200)["decisions"]

    data = vote["data"]
    assert (data["doc"], data["pages"]) == (started["input"]["doc"], 3)
    assert [each["name"] for each in data["more"]] == ["b.txt", "c.txt"]


def test_a_page_keeps_the_last_files_unless_they_are_unticked_or_replaced(cleo, max_):
    fields = {**DOC, "more": {"type": "file", "multiple": True}}
    run = begin(
        {"work": task(fields=fields, redo=True), "ask": approval(after="work", send_back_to="work")}
    )
    complete(run, "work", cleo, data={"doc": upload(), "more": [upload("b"), upload("c")]})
    before = node(run, "work")["result"]["data"]
    workflows.send_back(wait(run, "ask"), user=max_, comment="Again")
    drain()
    posted = {
        "action": "complete",
        "field-doc-keep": before["doc"]["id"],
        "field-more-keep": before["more"][1]["id"],
        "field-more": upload("d"),
    }

    assert visitor(cleo).post(account_path(wait(run, "work")), posted).status_code == 302
    drain()

    after = node(run, "work")["result"]["data"]
    assert (after["doc"], [each["name"] for each in after["more"]]) == (before["doc"], ["c", "d"])


def test_purge_removes_a_runs_files_and_those_that_were_never_used(
    storage, django_capture_on_commit_callbacks
):
    define({"go": event()}, input=DOC)
    with mock.patch("workflows.authoring.uploads.datetime") as faked:
        faked.now.return_value = datetime(2020, 1, 1)
        live, ended = workflows.start_many("flow", [{"doc": upload()}, {"doc": upload()}])
        with transaction.atomic():
            workflows.start("flow", {"doc": upload()})
            transaction.set_rollback(True)
    with transaction.atomic():
        recent = workflows.start("flow", {"doc": upload()})
        transaction.set_rollback(True)
    send(ended)
    advance("2h")

    with django_capture_on_commit_callbacks(execute=True):
        call_command(
            "workflows",
            "purge",
            "--older-than",
            "1h",
            "--yes",
            stdout=StringIO(),
            stderr=StringIO(),
        )

    assert {path.name for path in kept(storage)} == {live.input["doc"].id, recent.input["doc"].id}


def test_a_file_field_needs_a_storage_to_be_named(settings):
    settings.WORKFLOWS = {}
    with pytest.raises(DefinitionError, match="STORAGE"):
        define({"go": event()}, input=DOC)


def test_a_subjects_file_has_a_link_while_it_is_the_one_that_was_shown(max_, fin):
    order = Order.objects.create(quote=ContentFile(PAGE, "quote.html"))
    run = begin(
        {"ask": approval()}, about=order, subject={"model": "testsite.Order", "fields": "quote"}
    )
    page = visitor(max_).get(account_path(wait(run, "ask"))).content.decode()
    [path] = re.findall(r'href="([^"]*quote/[^"]*)"', page)

    sent = visitor(max_).get(path)
    assert (sent.getvalue(), sent["Content-Disposition"]) == (
        PAGE,
        'attachment; filename="quote.html"',
    )
    assert visitor(fin).get(path).status_code == 404

    Path(order.quote.path).write_bytes(b"Another quote")
    assert visitor(max_).get(path).status_code == 404


def test_names_are_kept_but_for_what_hides_and_a_title_lists_them():
    names = ["Q:1 report.pdf", "報告\u3000書.pdf", "9.41\u202fAM.png", "a\u202efdp.exe"]
    docs = {"docs": {"type": "file", "multiple": True}}
    define({"a": step()}, input=docs, title="{input.docs}")
    run = workflows.start("flow", {"docs": [ContentFile(b"x", name) for name in names]})
    assert run.title == ", ".join([*names[:3], "afdp.exe"])


def test_a_page_that_is_shown_again_says_that_it_has_lost_the_upload(cleo):
    run = begin({"work": task(fields={**DOC, "total": {}})})
    posted = {"action": "complete", "field-doc": upload()}
    assert 'Choose "a.pdf" again' in text(
        visitor(cleo).post(account_path(wait(run, "work")), posted)
    )


def test_a_file_that_is_shown_as_changed_can_be_downloaded(max_, fin):
    first = approval(allow_send_back=True)
    define({"first": first, "second": approval("user:fin", after="first")}, input=DOC)
    run = workflows.start("flow", {"doc": upload()})
    old = workflows.describe(run)["input"]["doc"]
    drain()
    go_round(run, max_, {"doc": upload(content=b"new")})
    assert answers(fin, old) == {404}
    say_yes(max_)
    assert answers(fin, old) == {200}
