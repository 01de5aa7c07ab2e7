import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from decimal import Decimal
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Transfer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reference', models.CharField(max_length=36, unique=True)),
                ('account', models.CharField(max_length=34)),
                ('amount', models.DecimalField(decimal_places=2, max_digits=10)),
                ('ordered_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('status', models.CharField(default='ordered', max_length=10)),
            ],
        ),
        migrations.CreateModel(
            name='Claim',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('status', models.CharField(choices=[('open', 'Open'), ('paid', 'Paid'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('failed', 'Failed'), ('timed_out', 'Timed out'), ('cancelled', 'Cancelled')], default='open', editable=False, max_length=10, verbose_name='status')),
                ('purpose', models.CharField(max_length=100, verbose_name='purpose')),
                ('amount', models.DecimalField(decimal_places=2, help_text='Above 1,000, Finance must approve as well as a manager.', max_digits=10, validators=[django.core.validators.MinValueValidator(Decimal('0.01'))], verbose_name='amount')),
                ('category', models.CharField(choices=[('travel', 'Travel'), ('meals', 'Meals'), ('equipment', 'Equipment')], default='travel', max_length=10, verbose_name='category')),
                ('spent_on', models.DateField(default=django.utils.timezone.localdate, verbose_name='date')),
                ('account', models.CharField(default='12345678', help_text='The pretend bank refuses an account that begins with 00.', max_length=34, verbose_name='bank account')),
                ('owner', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='owner')),
            ],
            options={
                'ordering': ('-id',),
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Contract',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('status', models.CharField(choices=[('open', 'Open'), ('paid', 'Paid'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('failed', 'Failed'), ('timed_out', 'Timed out'), ('cancelled', 'Cancelled')], default='open', editable=False, max_length=10, verbose_name='status')),
                ('counterparty', models.CharField(max_length=100, verbose_name='counterparty')),
                ('value', models.DecimalField(decimal_places=2, max_digits=10, validators=[django.core.validators.MinValueValidator(0)], verbose_name='yearly value')),
                ('terms', models.TextField(max_length=5000, verbose_name='terms')),
                ('owner', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='owner')),
            ],
            options={
                'ordering': ('-id',),
                'abstract': False,
            },
        ),
    ]
