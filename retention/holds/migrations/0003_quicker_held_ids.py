import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("holds", "0002_rolling_and_ending"),
    ]

    operations = [
        migrations.AlterField(
            model_name="heldid",
            name="folded_key",
            field=models.CharField(max_length=100),
        ),
        migrations.AlterField(
            model_name="heldid",
            name="hold",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="ids",
                to="holds.hold",
            ),
        ),
        migrations.AddIndex(
            model_name="heldid",
            index=models.Index(fields=["folded_key"], name="held_id_key"),
        ),
    ]
