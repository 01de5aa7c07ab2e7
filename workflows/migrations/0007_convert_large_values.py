"""Moves large results out of their rows, turns the marks of shared claims into crowds, and copies
what an inbox is ordered by to the rows that name approvers.

It goes in batches, and can be run again if it is interrupted.
"""

from typing import Any
from uuid import uuid4

from django.db import migrations, models, transaction
from django.db.models.functions import Coalesce, Length

LARGE = 4_096
BATCH = 500
COLUMNS = {"NodeRecord": ("result", "state", "event"), "Wait": ("result",)}


def convert(apps: Any, schema_editor: Any) -> None:
    records = apps.get_model("workflows", "NodeRecord").objects
    records.filter(shared=True).update(crowd=2)
    records.filter(alone=True).update(largest_crowd=1)
    for name, columns in COLUMNS.items():
        rows = apps.get_model("workflows", name).objects
        for column in columns:
            large = rows.alias(size=Length(column)).filter(size__gt=LARGE)
            for key in list(large.values_list("pk", flat=True)):
                _move(apps, rows.filter(pk=key), column, counts=name == "NodeRecord")


@transaction.atomic
def _move(apps: Any, row: Any, column: str, *, counts: bool) -> None:
    as_text = models.ExpressionWrapper(models.F(column), models.TextField())
    run_id, root_id, text = row.values_list("run_id", "run__root_id", as_text).get()
    stored = apps.get_model("workflows", "LargeValue").objects.create(
        id=uuid4(), run_id=run_id, text=text
    )
    row.update(**{column: models.Value(f"@{stored.id.hex}", models.TextField())})
    if counts:
        root = apps.get_model("workflows", "Run").objects.filter(id=root_id or run_id)
        root.update(large_bytes=Coalesce("large_bytes", 0) + len(text.encode()))


def copy_times(apps: Any, schema_editor: Any) -> None:
    """Batch by batch. No inbox lists a closed request, so those are left as they are."""
    database = schema_editor.connection.alias
    waits = apps.get_model("workflows", "Wait").objects.using(database)
    approvers = apps.get_model("workflows", "Approver").objects.using(database)
    own = waits.filter(pk=models.OuterRef("wait_id"))
    times = {name: models.Subquery(own.values(name)) for name in ("opened_at", "deadline")}
    ids = list(waits.filter(status="open", kind="approval").values_list("pk", flat=True))
    for first in range(0, len(ids), BATCH):
        approvers.filter(wait__in=ids[first : first + BATCH]).update(**times)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("workflows", "0006_steps_side_by_side")]

    operations = [
        migrations.RunPython(convert, migrations.RunPython.noop),
        migrations.RunPython(copy_times, migrations.RunPython.noop),
    ]
