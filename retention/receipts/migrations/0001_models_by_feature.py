import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [("purges", "0002_preparation_attempts"), ("runs", "0003_models_by_feature")]

    # The tables stay as they are, under their names. Only the app that owns each model changes.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Receipt",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("edition", models.PositiveIntegerField()),
                        ("entry_id", models.BigIntegerField()),
                        ("text", models.TextField()),
                        (
                            "run",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="receipts",
                                to="runs.run",
                            ),
                        ),
                    ],
                    options={
                        "db_table": "purges_receipt",
                        "constraints": [
                            models.UniqueConstraint(fields=("run", "edition"), name="one_receipt_per_edition")
                        ],
                    },
                )
            ]
        )
    ]
