import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policies", "0002_moved_store_and_accepted_losses"),
        ("holds", "0001_models_by_feature"),
        ("runs", "0002_batches_in_doubt"),
    ]

    # The tables stay as they are, under their names. Only the app that owns each model changes.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="TableEpoch",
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
                        ("epoch", models.BigIntegerField(default=0)),
                    ],
                    options={"db_table": "policies_tableepoch"},
                ),
                migrations.AlterField(
                    model_name="run",
                    name="hold",
                    field=models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="holds.hold",
                    ),
                ),
            ]
        )
    ]
