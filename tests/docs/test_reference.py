"""The reference pages name everything that the code offers."""

import inspect
import re
from typing import get_args

import pytest
from django.dispatch import Signal

import workflows
from tests.docs.pages import ROOT
from workflows import signals, testing
from workflows.graph import expressions, schema
from workflows.graph.statuses import Status
from workflows.models import Run
from workflows.people.principals import WRITTEN

OPTIONS = (schema.Document, schema.FormField, schema.Subject, *schema.NODE_TYPES.values())
NAMES = {
    "reference/definitions.md": [
        *(option for model in OPTIONS for option in model.model_fields),
        *get_args(schema.FieldType),
        *expressions.VARIABLES,
        *expressions.FUNCTIONS,
        *WRITTEN,
    ],
    "reference/python.md": [
        *workflows.__all__,
        *inspect.get_annotations(workflows.Context),
        *(name for name, each in vars(signals).items() if isinstance(each, Signal)),
    ],
    "how-a-run-moves.md": [*Status, *Run.Status.values],
}
PUBLIC = [getattr(module, name) for module in (workflows, testing) for name in module.__all__]


def code_in(page):
    return re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text("utf-8"))


@pytest.mark.parametrize("page", NAMES)
def test_every_name_is_documented(page):
    assert set(NAMES[page]) - set(re.findall(r"\w+", " ".join(code_in(page)))) == set()


def test_each_function_is_shown_with_its_real_signature():
    def written(function):
        parameters = inspect.signature(function).parameters.values()
        bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
        return f"{function.__name__}{bare}".replace("'", '"')

    functions = set(filter(inspect.isfunction, PUBLIC)) - {workflows.handler}
    assert set(map(written, functions)) - set(code_in("reference/python.md")) == set()
