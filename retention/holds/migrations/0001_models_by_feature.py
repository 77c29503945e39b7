import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("policies", "0002_moved_store_and_accepted_losses"),
        ("approvals", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    # The tables stay as they are, under their names. Only the app that owns each model changes.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Hold",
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
                        ("conditions", models.JSONField()),
                        ("id_count", models.PositiveIntegerField(default=0)),
                        ("reason", models.TextField()),
                        ("placed_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("entry_id", models.BigIntegerField(default=0)),
                        ("lapses_at", models.DateTimeField(null=True)),
                        ("released_at", models.DateTimeField(null=True)),
                        ("covered_rows", models.BigIntegerField(null=True)),
                        ("counted_at", models.DateTimeField(null=True)),
                        ("fell_by", models.BigIntegerField(default=0)),
                        ("fell_at", models.DateTimeField(null=True)),
                        (
                            "placed_by",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to=settings.AUTH_USER_MODEL,
                            ),
                        ),
                        (
                            "release",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to="approvals.request",
                            ),
                        ),
                    ],
                    options={"db_table": "policies_hold"},
                ),
                migrations.CreateModel(
                    name="HeldId",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("key", models.CharField(max_length=50)),
                        ("folded_key", models.CharField(db_index=True, max_length=100)),
                        (
                            "hold",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="ids",
                                to="holds.hold",
                            ),
                        ),
                    ],
                    options={"db_table": "policies_heldid"},
                ),
            ]
        )
    ]
