import gettext
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workflows
from tests.support.pages import INBOX, decision_path, staff, text, visitor
from tests.support.runs import approval, begin, wait

pytestmark = pytest.mark.any_database
needs_gettext = pytest.mark.skipif(
    not all(map(shutil.which, ("xgettext", "msgcmp", "msgfmt"))),
    reason="needs GNU gettext's programs on PATH",
)

PACKAGE = Path(workflows.__file__).parent
PO = PACKAGE / "locale/zh_Hans/LC_MESSAGES/django.po"
MO = PO.with_suffix(".mo")
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[.\d]*[sdr]|\{\w*\}|</?\w+>")
CHINESE = {"Accept-Language": "zh-CN"}


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{done.stderr}\nRun `make messages`, and translate what is new."
    return done


def catalogue(path):
    """``{English: Chinese}``, without the header."""
    with path.open("rb") as file:
        entries = gettext.GNUTranslations(file)._catalog
    return {key[0] if isinstance(key, tuple) else key: each for key, each in entries.items() if key}


@needs_gettext
def test_every_string_in_the_source_is_translated(tmp_path):
    copy = tmp_path / "workflows"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__", "zh_Hans"))
    extract = (sys.executable, "-P", "-m", "django", "makemessages", "--locale", "zh_Hans")
    assert run(*extract, cwd=copy, env={"PATH": os.environ["PATH"]}).stderr == ""
    run("msgcmp", PO, copy / PO.relative_to(PACKAGE))  # refuses missing, empty and fuzzy entries


@needs_gettext
def test_the_compiled_catalogue_matches_its_source(tmp_path):
    run("msgfmt", "--check", "--output-file", tmp_path / "fresh.mo", PO)
    assert catalogue(MO) == catalogue(tmp_path / "fresh.mo")


def test_a_translation_keeps_its_placeholders_and_markup():
    entries = catalogue(MO)
    assert entries
    for english, chinese in entries.items():
        assert sorted(PLACEHOLDER.findall(chinese)) == sorted(PLACEHOLDER.findall(english)), english


def test_the_inbox_is_in_the_viewers_language(ana):
    mia = staff("mia", "Managers")
    begin({"gate": approval(title="经理")}, user=ana, title="差旅报销")
    page = text(visitor(mia, headers=CHINESE).get(INBOX))
    for expected in ("我的审批", "差旅报销", "来自 ana", "批准所选"):
        assert expected in page
    assert "My approvals" in text(visitor(mia).get(INBOX))


def test_a_refusal_is_in_the_viewers_language(db):
    mia, _ = staff("mia", "Managers"), staff("noor", "Managers")
    request = wait(begin({"gate": approval()}, user=mia), "gate")
    client = visitor(mia, headers=CHINESE)
    page = text(client.post(decision_path(request), {"action": "approve"}, follow=True))
    assert "此请求由您提交，因此您不能对其作出决定。" in page  # noqa: RUF001


def test_mail_is_in_the_sites_language(ana, settings, mailoutbox):
    settings.LANGUAGE_CODE = "zh-hans"
    staff("mia", "Managers")
    begin({"gate": approval()}, user=ana)
    [message] = mailoutbox
    assert message.subject.startswith("待您审批")
    assert "查看并决定" in message.body
