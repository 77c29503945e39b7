import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [("policies", "0002_moved_store_and_accepted_losses")]

    # The tables stay as they are, under their names. Only the app that owns each model changes.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="StorePin",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("identity", models.JSONField()),
                        ("moved_from", models.JSONField(default=list)),
                        ("pinned_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ],
                    options={"db_table": "policies_storepin"},
                )
            ]
        )
    ]
