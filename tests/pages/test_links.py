import pytest

import workflows
from tests.support.pages import MARKUP, account_path, link, read, staff, text, visitor
from tests.support.runs import approval, approve, begin, person, status, step, wait
from workflows.approvals import links
from workflows.models import Decision, HistoryEntry, Run
from workflows.people import persons
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db

COUNSEL = "email:counsel@example.com"


@pytest.fixture
def asked():
    return wait(begin({"gate": approval(COUNSEL)}, {"party": "Northwind"}), "gate")


@pytest.fixture
def login_required(settings):
    middleware = "django.contrib.auth.middleware.LoginRequiredMiddleware"
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, middleware]


def test_opening_a_link_changes_nothing_and_the_post_still_works(asked, login_required):
    client, path = visitor(enforce_csrf_checks=True), link(asked)
    before = HistoryEntry.objects.count(), Run.objects.get().revision
    for open_it in (client.get, client.head):
        assert open_it(path, {"action": "approve"}).status_code == 200
    assert (HistoryEntry.objects.count(), Run.objects.get().revision) == before

    response = client.post(path, {"action": "approve"}, follow=True)
    assert "Your decision has been recorded: Approved." in text(response)
    assert Decision.objects.get().actor == COUNSEL


def test_a_link_is_not_cached_framed_or_passed_on(asked):
    response = visitor().get(link(asked))
    assert response["Referrer-Policy"] == "no-referrer"
    assert "no-store" in response["Cache-Control"]
    assert response["X-Frame-Options"] == "DENY"
    assert not response.cookies


def test_a_link_shows_the_request_and_nothing_else_of_the_run(ana, max_):
    person("other", "Lawyers")
    nodes = {
        "lookup": step(config={"result": "hidden result"}),
        "manager": approval(after="lookup"),
        "gate": approval([COUNSEL, "group:Lawyers"], after="manager", description="Is it safe?"),
        "hidden_step": step(after="gate"),
    }
    run = begin(nodes, {"party": "Northwind"}, user=ana, title="Contract")
    approve(run, "manager", max_, comment="hidden comment")
    response = visitor().get(link(wait(run, "gate")))
    shown = "Contract Contract Gate Details Is it safe? Party Northwind Your decision"
    assert text(response) == f"{shown} Comment (optional) Approve Reject"
    assert str(run.pk) not in response.text


@pytest.mark.parametrize("action", ["comment", "reassign", "send_back", ""])
def test_a_link_does_nothing_but_what_it_offers(asked, action):
    before = HistoryEntry.objects.count()
    data = {"action": action, "comment": "Hello", "approvers": "email:x@example.com"}
    assert visitor().post(link(asked), data).status_code == 403
    assert HistoryEntry.objects.count() == before


def test_an_altered_link_is_not_found(asked):
    *_, mine, _ = link(asked).split("/")
    *_, other, _ = link(asked, "other@example.com").split("/")
    forged = f"{mine.split('.')[0]}.{other.split('.')[1]}"
    for token in (forged, mine[:-2], "nonsense", "é.é"):
        response = visitor().post(link(asked).replace(mine, token), {"action": "approve"})
        assert response.status_code == 404
    assert not Decision.objects.exists()


def test_a_link_expires(asked, settings):
    settings.WORKFLOWS = {"LINK_LIFETIME": "2d"}
    path = link(asked)
    advance("47h")
    assert visitor().get(path).status_code == 200
    advance("1h")
    response = visitor().post(path, {"action": "approve"})
    assert (response.status_code, "expired" in text(response)) == (410, True)
    assert not Decision.objects.exists()


def test_a_link_dies_with_its_request(asked):
    workflows.cancel(asked.run_id)
    response = visitor().get(link(asked))
    assert response.status_code == 410
    assert "Northwind" not in response.text


def test_a_link_survives_a_new_secret_key_while_the_old_is_a_fallback(asked, settings):
    path, old = link(asked), settings.SECRET_KEY
    settings.SECRET_KEY = "new"
    assert visitor().get(path).status_code == 404
    settings.SECRET_KEY_FALLBACKS = [old]
    assert visitor().get(path).status_code == 200


def test_markup_is_text_behind_a_link():
    gate = approval(COUNSEL, title="{input.x}", description="{input.x}")
    response = visitor().get(link(wait(begin({"gate": gate}, {"x": MARKUP}), "gate")))
    assert MARKUP in text(response)
    assert "<img" not in response.text


def test_an_approver_who_is_not_staff_decides_and_is_offered_the_next(max_, login_required):
    first, second = (wait(begin({"gate": approval()}), "gate") for _ in range(2))
    path = links.path_for(first, persons.load(max_))
    response = visitor(max_).post(path, {"action": "approve"}, follow=True)
    assert "Your decision has been recorded: Approved." in text(response)
    assert account_path(second) in response.text
    drain()
    assert status(first.run) == "success"


def test_the_page_for_accounts_needs_a_login_and_a_csrf_token(max_, settings):
    path = account_path(wait(begin({"gate": approval()}), "gate"))
    assert visitor().get(path).url == f"/admin/login/?next={path}"
    settings.LOGIN_URL = "/sign-in/"
    assert visitor().post(path, {"action": "approve"}).url == f"/sign-in/?next={path}"
    settings.MIDDLEWARE = [each for each in settings.MIDDLEWARE if "csrf" not in each]
    forged = visitor(max_, enforce_csrf_checks=True).post(path, {"action": "approve"})
    assert forged.status_code == 403
    assert visitor(staff("stranger")).get(path).status_code == 404
    assert "Approve" in read(max_, path)
