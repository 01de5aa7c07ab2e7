from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("workflows", "0003_convert_runs")]

    operations = [
        migrations.AlterModelTable("notice", "workflows_notice"),
        migrations.RenameModel("Notice", "RunMessage"),
    ]
