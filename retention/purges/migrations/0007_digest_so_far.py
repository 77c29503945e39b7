from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("purges", "0006_frozen_causes"),
    ]

    operations = [
        migrations.AddField(
            model_name="preparation",
            name="digest",
            field=models.CharField(db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="preparation",
            name="digested",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
    ]
