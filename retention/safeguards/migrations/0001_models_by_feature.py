from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [("policies", "0002_moved_store_and_accepted_losses")]

    # The tables stay as they are, under their names. Only the app that owns each model changes.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Safeguards",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("minimum_dlq_days", models.PositiveIntegerField(default=30)),
                        ("approvals_required", models.PositiveSmallIntegerField(default=1)),
                        ("request_expiry_hours", models.PositiveIntegerField(default=72)),
                        ("unapproved_rows_per_day", models.PositiveIntegerField(default=0)),
                        ("sensitive_payloads", models.BooleanField(default=True)),
                        ("export_required", models.BooleanField(default=True)),
                        ("export_keep_days", models.PositiveIntegerField(default=365)),
                        ("minimum_archive_days", models.PositiveIntegerField(default=7)),
                        ("revision", models.PositiveIntegerField(default=0)),
                        ("answers", models.JSONField(default=dict)),
                    ],
                    options={"db_table": "policies_safeguards"},
                )
            ]
        )
    ]
