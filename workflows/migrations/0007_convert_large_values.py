"""Moves large results out of their rows, and turns the marks of shared claims into crowds.

It goes row by row, and can be run again if it is interrupted.
"""

from typing import Any
from uuid import uuid4

from django.db import migrations, models, transaction
from django.db.models.functions import Coalesce, Length

from workflows.models.large_values import LargeDataField

LARGE = 4_096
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


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("workflows", "0006_steps_side_by_side")]

    operations = [
        migrations.RunPython(convert),
        migrations.RemoveField("noderecord", "alone"),
        migrations.RemoveField("noderecord", "shared"),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(name, column, LargeDataField(editable=False, null=True))
                for name, columns in COLUMNS.items()
                for column in columns
            ]
        ),
    ]
