"""The columns for people as keys, and for versions that are stored whole."""

from django.db import migrations, models

from workflows.models.fields import DataField, ExactField

_ROLES = [
    (role, role.title())
    for role in ("approver", "requester", "excluded", "upstream", "operator", "voted")
]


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
        migrations.AlterField("approver", "role", models.CharField(choices=_ROLES, max_length=10)),
    ]
