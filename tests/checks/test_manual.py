import re
from pathlib import Path

from django.core.management import load_command_class

from tests.support.workers import ROOT
from workflows import checks, conf


def page(name):
    return (ROOT / "docs/reference" / name).read_text("utf-8")


def test_the_manual_lists_exactly_the_options_and_checks_that_exist():
    code = "".join(path.read_text("utf-8") for path in Path(checks.__file__).parent.glob("*.py"))
    numbers = set(re.findall(r'([EW]\d{3})"', code))
    assert set(re.findall(r"`([EW]\d{3})`", page("settings.md"))) == numbers
    options = page("settings.md").partition("### The calendar")[0]
    assert set(re.findall(r"^\| `(\w+)`", options, re.MULTILINE)) == set(conf.DEFAULTS)


def test_the_manual_names_every_subcommand():
    usage = load_command_class("workflows", "workflows").create_parser("", "").format_usage()
    names = re.search(r"\{(worker.*?)\}", usage)[1].split(",")
    assert [name for name in names if f"`{name}`" not in page("commands.md")] == []
