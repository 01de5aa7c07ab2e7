import django.db.models.deletion
import workflows.models.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('workflows', '0008_drop_converted_columns'),
    ]

    operations = [
        migrations.AddField(
            model_name='noderecord',
            name='has_lost',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='is_overtaken',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='readings',
            field=workflows.models.fields.DataField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='turn',
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='noderecord',
            name='was_left_out',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='returned',
            field=workflows.models.fields.DataField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name='wait',
            name='added',
            field=workflows.models.fields.DataField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name='wait',
            name='claimed_by',
            field=workflows.models.fields.ExactField(max_length=255, null=True),
        ),
        migrations.AddField(
            model_name='wait',
            name='claimed_by_name',
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name='wait',
            name='due_at',
            field=models.DateTimeField(null=True, verbose_name='due'),
        ),
        migrations.AddField(
            model_name='wait',
            name='returned',
            field=workflows.models.fields.DataField(editable=False, null=True),
        ),
        migrations.AlterField(
            model_name='decision',
            name='verdict',
            field=models.CharField(choices=[('approved', 'Approved'), ('rejected', 'Rejected'), ('sent_back', 'Sent back'), ('completed', 'Completed')], max_length=10, verbose_name='decision'),
        ),
        migrations.AlterField(
            model_name='historyentry',
            name='kind',
            field=models.CharField(choices=[('started', 'Started'), ('blocked', 'Blocked'), ('unblocked', 'No longer blocked'), ('new_round', 'New round'), ('subject_updated', 'A step updated the subject'), ('run_success', 'The run succeeded'), ('run_rejected', 'The run was rejected'), ('run_failed', 'The run failed'), ('run_timed_out', 'The run timed out'), ('run_cancelled', 'The run was cancelled'), ('node_paused', 'Waiting'), ('node_success', 'Succeeded'), ('node_waived', 'Waived'), ('node_rejected', 'Ended in rejection'), ('node_failed', 'Failed'), ('node_timed_out', 'Timed out'), ('node_skipped', 'Skipped'), ('node_cancelled', 'Cancelled'), ('node_lost', 'Lost the race'), ('attempt_failed', 'An attempt failed'), ('step_in_doubt', 'It may have happened'), ('event_received', 'Event received'), ('requested', 'Approval requested'), ('reminded', 'Reminder'), ('escalated', 'Escalated'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('sent_back', 'Sent back'), ('assigned', 'Task assigned'), ('completed', 'Completed'), ('claimed', 'Claimed'), ('released', 'Released'), ('approver_added', 'Approver added'), ('not_resubmitted', 'Not resubmitted in time'), ('resubmitted', 'Resubmitted'), ('cancelled', 'Cancellation requested'), ('retried', 'Retried'), ('result_set', 'Result set by hand'), ('reassigned', 'Reassigned'), ('commented', 'Comment')], max_length=20, verbose_name='what'),
        ),
        migrations.AlterField(
            model_name='wait',
            name='kind',
            field=models.CharField(choices=[('approval', 'Approval'), ('task', 'Task'), ('event', 'Event'), ('timer', 'Timer')], max_length=8, verbose_name='kind'),
        ),
        migrations.AlterField(
            model_name='wait',
            name='status',
            field=models.CharField(choices=[('open', 'Open'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('sent_back', 'Sent back'), ('completed', 'Completed'), ('received', 'Received'), ('passed', 'Passed'), ('set', 'Set by hand'), ('timed_out', 'Timed out'), ('withdrawn', 'Withdrawn'), ('cancelled', 'Cancelled')], max_length=10, verbose_name='status'),
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('file', workflows.models.fields.DataField(editable=False, null=True)),
                ('root', models.ForeignKey(db_constraint=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workflows.run')),
            ],
            options={
                'default_permissions': (),
            },
        ),
    ]
