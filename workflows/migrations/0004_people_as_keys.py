"""The columns for people as keys, and for versions that are stored whole."""

from django.db import migrations, models

from workflows.models.fields import DataField, ExactField


class Migration(migrations.Migration):
    dependencies = [("workflows", "0003_convert_runs")]

    operations = [
        migrations.AlterModelTable("notice", "workflows_notice"),
        migrations.RenameModel("Notice", "RunMessage"),
        migrations.AddField("runmessage", "departure", DataField(editable=False, null=True)),
        migrations.AddField("run", "names", DataField(editable=False, null=True)),
        migrations.AddField(
            "definitionversion", "format", models.PositiveSmallIntegerField(default=1)
        ),
        migrations.AddField(
            "definitionversion", "publisher", ExactField(max_length=255, null=True)
        ),
    ]
