"""The tables for steps that run side by side, for large results, and for ordering inboxes."""

import django.db.models.deletion
import workflows.models.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('workflows', '0005_convert_people'),
    ]

    operations = [
        migrations.CreateModel(
            name='LargeValue',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('text', models.TextField()),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Place',
            fields=[
                ('pk', models.CompositePrimaryKey('line', 'token', blank=True, editable=False, primary_key=True, serialize=False)),
                ('line', workflows.models.fields.ExactField(max_length=32)),
                ('token', models.BigIntegerField()),
                ('run_id', models.UUIDField()),
                ('name', workflows.models.fields.ExactField(max_length=220)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='StepLimit',
            fields=[
                ('line', workflows.models.fields.ExactField(max_length=32, primary_key=True, serialize=False)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Ticket',
            fields=[
                ('pk', models.CompositePrimaryKey('line', 'run_id', blank=True, editable=False, primary_key=True, serialize=False)),
                ('line', workflows.models.fields.ExactField(max_length=32)),
                ('root_id', models.UUIDField(null=True)),
                ('since', models.DateTimeField(null=True)),
                ('limit', models.PositiveIntegerField(null=True)),
                ('run', models.ForeignKey(db_constraint=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workflows.run')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.RemoveIndex(
            model_name='event',
            name='workflows_event_address',
        ),
        migrations.AddField(
            model_name='noderecord',
            name='crowd',
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='largest_crowd',
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='crashes',
            field=models.PositiveSmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='large_bytes',
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name='event',
            index=models.Index(fields=['address', 'used_at', 'created_at'], name='workflows_event_line'),
        ),
        migrations.AddField(
            model_name='largevalue',
            name='run',
            field=models.ForeignKey(db_constraint=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workflows.run'),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(fields=['line', 'since'], name='workflows_ticket_since'),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(fields=['line', 'root_id'], name='workflows_ticket_root'),
        ),
        migrations.AddField("approver", "opened_at", models.DateTimeField(null=True)),
        migrations.AddField("approver", "deadline", models.DateTimeField(null=True)),
        migrations.RemoveIndex("approver", "workflows_approver_who"),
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
