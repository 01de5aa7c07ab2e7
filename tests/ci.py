"""The pytest plugin that CI adds: every test runs on some database, and none is skipped."""

import pytest
from django.db import connection


def belongs_here(item):
    if marks := list(item.iter_markers("only_on")):
        return all(connection.vendor in mark.args for mark in marks)
    once = item.get_closest_marker("any_database") or "chromium" in item.fixturenames
    return connection.vendor == "sqlite" or not once


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not belongs_here(item)])
    items[:] = filter(belongs_here, items)


def failing_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failing_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failing_if_skipped((yield))
