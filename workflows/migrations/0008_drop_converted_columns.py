"""Drops the columns that have been converted, and reads large results from their own table."""

from django.db import migrations

from workflows.models.large_values import LargeDataField

COLUMNS = {"NodeRecord": ("result", "state", "event"), "Wait": ("result",)}


class Migration(migrations.Migration):
    dependencies = [("workflows", "0007_convert_large_values")]

    operations = [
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
