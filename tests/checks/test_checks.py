import pytest
from django.core import checks
from django.db import OperationalError, connection

from tests.support.runs import approval, define
from workflows import Workflow, conf
from workflows.checks import SERVER, TAG, options

SECRET = "c2VjcmV0IGtleSBmb3IgdGhlIHRlc3Rz"
HOOK = {"URL": "https://hooks.example/token", "SECRET": SECRET}


def found(*tags, **more):
    messages = checks.run_checks(tags=tags or [TAG], **more)
    assert all(message.hint for message in messages)
    return {message.id.removeprefix("workflows."): str(message) for message in messages}


def on_the_server():
    return found(SERVER, databases=["default"])


def test_a_sound_project_passes_with_no_database():
    assert found(include_deployment_checks=True) == {}


@pytest.mark.parametrize("app", ["rest_framework", "django_q"])
def test_a_missing_app_is_named(modify_apps, app):
    modify_apps(app)
    assert f'Add "{app}" to INSTALLED_APPS' in found()["E001"]


@pytest.fixture
def modify_apps(settings):
    def remove(app):
        settings.INSTALLED_APPS = [each for each in settings.INSTALLED_APPS if each != app]

    return remove


def test_a_missing_q_cluster_is_reported(settings):
    del settings.Q_CLUSTER
    assert list(found()) == ["W002"]


@pytest.mark.parametrize("urls", ["django.contrib.auth.urls", None])
def test_urls_that_are_not_included_are_reported(settings, urls):
    settings.ROOT_URLCONF = urls
    assert 'include("workflows.urls")' in found()["W003"]


def test_templates_that_cannot_be_found_are_reported(settings):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "APP_DIRS": False}]
    assert list(found()) == ["W004"]


def test_every_option_has_a_rule_that_its_default_passes(settings):
    settings.WORKFLOWS = conf.DEFAULTS
    assert (options.RULES.keys(), found()) == (conf.DEFAULTS.keys(), {})


@pytest.mark.parametrize(
    ("given", "number", "words"),
    [
        (None, "E010", "must be a dict"),
        ({"workers": 2}, "E011", 'Did you mean "WORKERS"?'),
        *(({"WORKERS": value}, "E012", "whole number") for value in (0, "4", True)),
        ({"LEASE": "0s"}, "E013", 'at least "1s"'),
        ({"KEEP_EVENTS": "a month"}, "E013", "not a duration"),
        ({"SUBJECTS": "auth.User"}, "E014", "must be a list"),
        ({"SUBJECTS": ["auth.Usr"]}, "E014", 'Did you mean "auth.User"?'),
        ({"SUBJECTS": ["Order"]}, "E014", "names no model"),
        *(
            ({"SITE_URL": url}, "E015", "scheme")
            for url in ("example.com", "http://", "http://[", 1)
        ),
        ({"MAIL": ["run_finish"]}, "E017", 'Did you mean "run_finished"?'),
        ({"MAIL": ["approval_decided"]}, "E017", "cannot hold"),
        ({"MAIL": True}, "E017", "must be a list"),
        ({"OPERATORS": ["Operators"]}, "E018", "group:NAME"),
        ({"OPERATORS": "perm:retry_run"}, "E018", "names nobody"),
        ({"WEBHOOKS": HOOK}, "E019", "list of dicts"),
        ({"WEBHOOKS": [{**HOOK, "format": "slack"}]}, "E019", 'Did you mean "FORMAT"?'),
        ({"WEBHOOKS": [{**HOOK, "URL": "hooks.example/token"}]}, "E019", '"URL"'),
        ({"WEBHOOKS": [{**HOOK, "SECRET": ""}]}, "E019", '"SECRET"'),
        ({"WEBHOOKS": [{**HOOK, "SECRET": "whsec_"}]}, "E019", '"SECRET"'),
        ({"WEBHOOKS": [{**HOOK, "FORMAT": "teams"}]}, "E019", '"slack"'),
        ({"WEBHOOKS": [{**HOOK, "HAPPENINGS": ["finished"]}]}, "E019", "run_finished"),
        ({"WEBHOOKS": [HOOK, HOOK]}, "E019", "repeats"),
        ({"SOURCES": ["bank"]}, "E020", "must be a dict"),
        ({"SOURCES": {"bank": {}}}, "E020", "secret"),
        ({"SOURCES": {"bank": {"secret": None}}}, "E020", "secret"),
        ({"SOURCES": {"bank": SECRET}}, "E020", '["bank"]'),
        ({"SOURCES": {"a/b": {"secret": SECRET}}}, "E020", "URL"),
        ({"SOURCES": {"bank": {"adapter": "shop.Missing"}}}, "E020", "shop"),
        ({"SOURCES": {"bank": {"adapter": "builtins.dict"}}}, "E020", "no events()"),
    ],
)
def test_a_malformed_option_is_named_and_no_secret_is_shown(settings, given, number, words):
    settings.WORKFLOWS = given
    [(got, text)] = found().items()
    assert (got, words in text) == (number, True), text
    assert SECRET not in text
    assert "token" not in text


@pytest.mark.parametrize("name", conf.DEFAULTS)
@pytest.mark.parametrize("value", [1.5j, [[{}]], [{"URL": [], 1: 2}], {"a": [1]}, object()])
def test_no_value_breaks_a_check_or_start_up(settings, name, value):
    settings.WORKFLOWS = {name: value}
    settings.INSTALLED_APPS = list(settings.INSTALLED_APPS)  # makes every app ready again
    assert found()


def test_well_formed_options_pass(settings):
    slack = {"URL": "https://slack.example/x", "FORMAT": "slack", "HAPPENINGS": ["run_blocked"]}
    settings.WORKFLOWS = {"WEBHOOKS": [HOOK, slack], "SITE_URL": "https://example.com/"}
    settings.WORKFLOWS["SOURCES"] = {"bank": {"secret": SECRET}}
    assert found() == {}


def test_a_missing_site_url_is_reported_for_deployment(settings):
    settings.WORKFLOWS = {}
    assert (found(), list(found(include_deployment_checks=True))) == ({}, ["W016"])


def test_an_invalid_python_workflow_is_reported_with_no_database():
    Workflow("broken").approval("boss", approvers="group:A", after="bos")
    assert '"broken" is not valid: nodes.boss.after' in found()["E030"]


def test_a_published_subject_that_is_not_watched_is_reported(db, settings):
    define({"a": approval()}, subject={"model": "auth.Group", "fields": "name"})
    assert 'Add "auth.Group"' in on_the_server()["W031"]
    settings.WORKFLOWS = {"SUBJECTS": ["auth.group"]}
    assert "W031" not in on_the_server()


class Router:
    def __init__(self, method, app, answer):
        def route(first, second=None, **hints):
            return answer if (second or first._meta.app_label) == app else None

        setattr(self, method, route)


@pytest.mark.parametrize(("app", "number"), [("workflows", "E040"), ("auth", "E041")])
@pytest.mark.parametrize(
    ("method", "answer"),
    [("db_for_write", "other"), ("db_for_read", "replica"), ("allow_migrate", False)],
)
def test_a_router_to_another_database_is_refused(settings, app, number, method, answer):
    settings.DATABASE_ROUTERS = [Router(method, app, answer)]
    assert list(found()) == [number]
    settings.DATABASE_ROUTERS = [Router(method, "sessions", answer)]
    assert found() == {}


def test_another_kind_of_database_is_refused(monkeypatch):
    monkeypatch.setattr(connection, "vendor", "oracle")
    assert list(found()) == ["E042"]


def test_autocommit_must_be_on(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "AUTOCOMMIT", False)
    assert list(found()) == ["E043"]


@pytest.mark.only_on("postgresql", "mysql")
def test_another_isolation_level_is_refused(transactional_db, monkeypatch):
    assert on_the_server() == {}
    level = {"postgresql": 3, "mysql": "repeatable read"}[connection.vendor]
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "isolation_level", level)
    monkeypatch.setattr(connection, "isolation_level", connection.isolation_level)
    connection.close()
    try:
        assert "REPEATABLE READ" in on_the_server()["E044"]
    finally:
        connection.close()


@pytest.mark.only_on("mysql")
def test_a_server_without_skip_locked_is_refused(db, monkeypatch):
    monkeypatch.setattr(connection.features, "has_select_for_update_skip_locked", False)
    assert list(on_the_server()) == ["E045"]


@pytest.mark.only_on("sqlite")
def test_immediate_transactions_are_advised_on_sqlite(db, monkeypatch):
    assert list(on_the_server()) == ["W046"]
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "transaction_mode", "immediate")
    assert on_the_server() == {}


@pytest.mark.only_on("postgresql", "mysql")
def test_a_database_that_is_down_does_not_stop_a_worker_from_starting(transactional_db):
    def down(*args):
        raise OperationalError("connection refused")

    with connection.execute_wrapper(down):
        assert on_the_server() == {}
