import workflows.models.fields
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('workflows', '0008_drop_converted_columns'),
    ]

    operations = [
        migrations.AddField(
            model_name='noderecord',
            name='readings',
            field=workflows.models.fields.DataField(editable=False, null=True),
        ),
    ]
