"""Copies what an inbox is ordered by to the rows that name approvers, and indexes it there."""

from typing import Any

from django.db import migrations, models

BATCH = 500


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
    dependencies = [("workflows", "0005_convert_people")]

    operations = [
        migrations.AddField("approver", "opened_at", models.DateTimeField(null=True)),
        migrations.AddField("approver", "deadline", models.DateTimeField(null=True)),
        migrations.RemoveIndex("approver", "workflows_approver_who"),
        migrations.RunPython(copy_times, migrations.RunPython.noop),
        migrations.AddIndex(
            "approver",
            models.Index(
                fields=["principal", "role", "current", "opened_at", "wait"],
                name="workflows_approver_opened",
            ),
        ),
        migrations.AddIndex(
            "approver",
            models.Index(
                fields=["principal", "role", "current", "deadline", "opened_at", "wait"],
                name="workflows_approver_deadline",
            ),
        ),
    ]
