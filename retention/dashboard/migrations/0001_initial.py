import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("policies", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="TableFigure",
            fields=[
                (
                    "table",
                    models.CharField(
                        choices=[("archive", "Archive"), ("dlq", "DLQ"), ("metrics", "Metrics")],
                        max_length=10,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("tried_at", models.DateTimeField()),
                ("seconds", models.FloatField(default=0)),
                ("basis", models.CharField(blank=True, max_length=64)),
                ("problem", models.TextField(blank=True)),
                ("gathered_at", models.DateTimeField(null=True)),
                ("rows", models.BigIntegerField(default=0)),
                ("bytes", models.BigIntegerField(null=True)),
                ("oldest", models.CharField(blank=True, max_length=27)),
                ("queues", models.JSONField(default=list)),
                ("ages", models.JSONField(default=dict)),
                ("older_than", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="DayFigure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "table",
                    models.CharField(
                        choices=[("archive", "Archive"), ("dlq", "DLQ"), ("metrics", "Metrics")],
                        max_length=10,
                    ),
                ),
                ("day", models.DateField()),
                ("added", models.BigIntegerField(default=0)),
                ("deleted", models.BigIntegerField(default=0)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("table", "day"), name="one_figure_per_day")],
            },
        ),
        migrations.CreateModel(
            name="PolicyFigure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("expired_rows", models.BigIntegerField(default=0)),
                ("overdue_rows", models.BigIntegerField()),
                ("gathered_at", models.DateTimeField()),
                (
                    "policy",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="figure",
                        to="policies.policy",
                    ),
                ),
            ],
        ),
    ]
