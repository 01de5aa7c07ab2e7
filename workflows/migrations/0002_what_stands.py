"""The columns for rewinds and for families of runs.

Renaming `pending`, and adding a `values_number` that has no default in the database, make the
previous release fail on any run, where it would otherwise write rows in its own format.
"""

import django.db.models.deletion
import workflows.models.fields
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('workflows', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='PastValues',
            fields=[
                ('pk', models.CompositePrimaryKey('run_id', 'number', blank=True, editable=False, primary_key=True, serialize=False)),
                ('run', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='past_values', to='workflows.run')),
                ('number', models.PositiveIntegerField()),
                ('input', workflows.models.fields.DataField(editable=False, null=True)),
                ('subject_values', workflows.models.fields.DataField(editable=False, null=True)),
                ('subject_keys', workflows.models.fields.DataField(editable=False, null=True)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.RenameField(
            model_name='noderecord',
            old_name='replay',
            new_name='former',
        ),
        migrations.RenameField(
            model_name='run',
            old_name='pending',
            new_name='instructions',
        ),
        migrations.AddField(
            model_name='noderecord',
            name='awaited',
            field=workflows.models.fields.ExactField(max_length=255, null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='basis',
            field=models.CharField(max_length=32, null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='child_due_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='child_is_held',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='in_doubt',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='mark',
            field=models.CharField(choices=[('anew', 'Anew'), ('retry', 'Retry'), ('set', 'Set'), ('held', 'Held')], max_length=5, null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='is_owed',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='declined',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='must_undo',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='values_number',
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='child_versions',
            field=workflows.models.fields.DataField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='obstacle',
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='rewinds',
            field=models.PositiveSmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='root',
            field=models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='workflows.run'),
        ),
        migrations.AddField(
            model_name='run',
            name='subject_keys',
            field=workflows.models.fields.DataField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='values_number',
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name='wait',
            name='root_id',
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name='wait',
            name='values_number',
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name='historyentry',
            name='kind',
            field=models.CharField(choices=[('started', 'Started'), ('blocked', 'Blocked'), ('unblocked', 'No longer blocked'), ('new_round', 'New round'), ('subject_updated', 'A step updated the subject'), ('run_success', 'The run succeeded'), ('run_rejected', 'The run was rejected'), ('run_failed', 'The run failed'), ('run_timed_out', 'The run timed out'), ('run_cancelled', 'The run was cancelled'), ('node_paused', 'Waiting'), ('node_success', 'Succeeded'), ('node_waived', 'Waived'), ('node_rejected', 'Ended in rejection'), ('node_failed', 'Failed'), ('node_timed_out', 'Timed out'), ('node_skipped', 'Skipped'), ('node_cancelled', 'Cancelled'), ('attempt_failed', 'An attempt failed'), ('step_in_doubt', 'It may have happened'), ('event_received', 'Event received'), ('requested', 'Approval requested'), ('reminded', 'Reminder'), ('escalated', 'Escalated'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('sent_back', 'Sent back'), ('resubmitted', 'Resubmitted'), ('cancelled', 'Cancellation requested'), ('retried', 'Retried'), ('result_set', 'Result set by hand'), ('reassigned', 'Reassigned'), ('commented', 'Comment')], max_length=20, verbose_name='what'),
        ),
        migrations.AlterField(
            model_name='run',
            name='stage',
            field=models.CharField(choices=[('forward', 'Forward'), ('sent_back', 'Sent Back'), ('renewing', 'Renewing'), ('undoing', 'Undoing'), ('stopped', 'Stopped'), ('cancelling', 'Cancelling'), ('ending', 'Ending')], default='forward', max_length=12),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['root'], name='workflows_run_root'),
        ),
    ]
