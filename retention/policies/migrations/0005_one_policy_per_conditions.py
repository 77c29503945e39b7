from django.db import migrations, models


class Migration(migrations.Migration):
    # Apart from 0004, since PostgreSQL may refuse to alter a table whose rows the same transaction changed.
    dependencies = [("policies", "0004_conditions_waiver_and_export_keep")]

    operations = [
        migrations.RemoveConstraint("policy", "one_policy_per_queue"),
        migrations.AddConstraint(
            "policy",
            models.UniqueConstraint(fields=("table", "conditions_digest"), name="one_policy_per_conditions"),
        ),
    ]
