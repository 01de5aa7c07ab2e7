import re

import pytest

from tests.support.runs import approval, approve, begin, person, status, wait
from workflows.models import Decision, Delivery, HistoryEntry
from workflows.notifications import mail, sending
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def part(message, kind):
    return message.get_body((kind,)).get_content()


def test_a_real_server_gets_text_and_html_with_a_direct_link(smtp, ana, max_):
    nodes = {"a": approval(title="Manager", description="Is it needed?", timeout="3d")}
    run = begin(nodes, {"item": "Café chairs"}, user=ana, title="Order of {input.item}")
    [message] = smtp.received
    assert message.recipients == ["max@example.com"]
    assert message["Subject"].strip() == "Approval needed: Order of Café chairs (Manager)"
    link = f"http://testserver/workflows/decide/{wait(run, 'a').id}/"
    for kind in ("plain", "html"):
        for expected in (link, "Ana Silva", "Café chairs", "Is it needed?", "Decide by"):
            assert expected in part(message, kind)


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\r", "\u2028", "\x85", "\x0b"])
def test_a_line_break_in_a_title_stays_out_of_the_headers(smtp, max_, gap):
    begin({"a": approval(title="{input.x}")}, {"x": f"Hi{gap}Bcc: eve@example.com"}, title="Hi")
    [message] = smtp.received
    assert (message.recipients, message["Bcc"]) == (["max@example.com"], None)
    assert message["Subject"] == "Approval needed: Hi Bcc: eve@example.com"


def test_an_encoded_word_in_a_title_adds_no_header(smtp, max_):
    title = "=?utf-8?q?Hi=0D=0ABcc:_eve@example.com?="
    begin({"a": approval(title="{input.x}")}, {"x": title})
    [message] = smtp.received
    assert message["Bcc"] is None
    assert "\n" not in message["Subject"]


def test_markup_stays_text(smtp, max_):
    nodes = {"a": approval(title="{input.x}", description="{input.x}")}
    begin(nodes, {"x": "<b>R&D</b>", "<i>": ["<u>"]})
    [message] = smtp.received
    assert not re.search("<[biu]>", part(message, "html"))
    assert "<b>R&D</b>" in part(message, "plain")
    assert "<b>R&D</b>" in message["Subject"]


def test_opening_every_url_in_a_mail_changes_nothing(mailoutbox, client, ana, max_):
    run = begin({"a": approval(["user:max", "email:guest@example.com"], quorum=2)}, user=ana)
    urls = {
        each.to[0]: set(re.findall(r'http://[^\s"<]+', each.body + each.alternatives[0].content))
        for each in mailoutbox
    }
    [own], [guest] = urls["max@example.com"], urls["guest@example.com"]
    history = HistoryEntry.objects.count()
    for _ in ("anonymous", "logged in"):
        for url in (own, guest):
            assert {client.get(url).status_code, client.head(url).status_code} <= {200, 302}
        client.force_login(max_)
    drain()
    assert (Decision.objects.count(), HistoryEntry.objects.count()) == (0, history)
    client.post(own, {"action": "approve"})
    client.logout()
    client.post(guest, {"action": "approve"})
    drain()
    assert status(run) == "success"


def test_a_personal_link_is_not_stored_and_its_mail_names_nobody(mailoutbox, ana):
    begin({"a": approval("email:guest@example.com")}, user=ana)
    [message] = mailoutbox
    token = re.search(r"http\S+/([^/\s]+)/", message.body)[1]
    assert token not in str(list(Delivery.objects.values()))
    assert "Ana" not in message.subject + str(message.alternatives) + message.body


def test_without_a_site_url_a_link_holder_s_mail_waits_for_one(mailoutbox, configure, max_):
    configure(SITE_URL=None)
    begin({"a": approval(["user:max", "email:guest@example.com"])})
    assert [(each.to, "http" in each.body) for each in mailoutbox] == [(["max@example.com"], False)]
    assert "SITE_URL" in Delivery.objects.get(status="pending").error
    configure(SITE_URL="https://example.com/")
    advance("1m")
    assert "https://example.com/workflows/decide/" in mailoutbox[1].body


def test_a_host_overrides_the_templates_for_one_happening(
    mailoutbox, settings, tmp_path, ana, max_
):
    (folder := tmp_path / "workflows/mail").mkdir(parents=True)
    (folder / "run_finished_subject.txt").write_text("All done,\n{{ recipient.name }}\n")
    (folder / "run_finished.html").write_text(
        '{% extends "workflows/mail/message.html" %}{% block footer %}Acme{% endblock %}'
    )
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    approve(begin({"a": approval()}, user=ana), "a", max_)
    assert [each.body_contains("Acme") for each in mailoutbox] == [False, False]
    assert ["Acme" in each.alternatives[0].content for each in mailoutbox] == [False, True]
    assert mailoutbox[1].subject == "All done, Ana Silva"


def test_a_refused_address_is_retried_alone(smtp, max_):
    for name in ("mia", "mo"):
        person(name, "Managers", email=f"{name}@example.com")
    smtp.refused.add("max@example.com")
    begin({"a": approval()})
    assert (len(smtp.received), len(smtp.sessions)) == (2, 1)
    smtp.refused.clear()
    drain()
    assert len(smtp.received) == 2
    advance("5s")
    assert [each.recipients for each in smtp.received[2:]] == [["max@example.com"]]


def test_a_server_that_hangs_is_given_up_on_and_tried_again(
    smtp, use_smtp, silent_port, monkeypatch, max_
):
    monkeypatch.setattr(mail, "TIMEOUT", 0.05)
    use_smtp(silent_port)
    begin({"a": approval()})
    assert "timed out" in Delivery.objects.get().error
    monkeypatch.undo()
    use_smtp(smtp.port)
    advance("5s")
    assert len(smtp.received) == 1


def test_a_dead_sender_s_mail_is_taken_over_when_its_lease_ends(mailoutbox, monkeypatch, max_):
    def die(*args):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(mail.Mailer, "send", die)
        begin({"a": approval()})
    advance(sending.LEASE / 2)
    assert mailoutbox == []
    advance(sending.LEASE / 2)
    assert len(mailoutbox) == 1
