import csv
import json
from datetime import timedelta

import workflows
from tests.support.runs import begin, define, event, step
from workflows import clock
from workflows.models import HistoryEntry
from workflows.testing import advance, drain


def exported(cli, *words):
    return [json.loads(line) for line in cli("export", "--json", *words).out.split("\n")[:-1]]


def test_every_entry_is_exported_once_and_in_order_across_batches(cli):
    define({"a": step()})
    workflows.start_many("flow", [{}] * 200)
    drain()
    ids = list(HistoryEntry.objects.values_list("id", flat=True))
    assert len(ids) > 500
    assert [entry["id"] for entry in exported(cli)] == ids


def test_csv_keeps_a_comment_as_text_and_json_lines_keep_it_exactly(cli, ana):
    run = begin({"a": event()}, user=ana)
    workflows.comment(run, '=HYPERLINK("x"), 好\nmore', user=ana)
    assert "Exported 3 entries" in cli("export", "-o", "history.csv").err
    with open("history.csv", encoding="utf-8-sig", newline="") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["run"], last["workflow"], last["actor_name"]) == (str(run.id), "flow", "ana")
    assert last["text"] == '\'=HYPERLINK("x"), 好\nmore'
    assert exported(cli)[-1]["text"] == '=HYPERLINK("x"), 好\nmore'


def test_filters_narrow_the_export(cli):
    early = begin({"a": step()}, name="one")
    advance("2d")
    late = begin({"a": step()}, name="two")
    between = (clock.now() - timedelta(days=1)).isoformat()
    for words, run in [
        (["--workflow", "one"], early),
        (["--run", late.id], late),
        (["--before", between], early),
        (["--since", between], late),
    ]:
        assert {entry["run"] for entry in exported(cli, *words)} == {str(run.id)}
