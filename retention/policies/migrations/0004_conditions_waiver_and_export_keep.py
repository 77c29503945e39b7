import json
from hashlib import sha256
from typing import Any

from django.db import migrations, models


def fill_digests(apps: Any, schema_editor: Any) -> None:
    policies = apps.get_model("policies", "Policy").objects.using(schema_editor.connection.alias)
    for pk, queue in list(policies.values_list("pk", "folded_queue")):
        conditions = json.dumps([queue or None, None, None])
        policies.filter(pk=pk).update(conditions_digest=sha256(conditions.encode()).hexdigest())


class Migration(migrations.Migration):
    dependencies = [("policies", "0003_models_by_feature")]

    operations = [
        migrations.AlterModelOptions(
            "policy", {"ordering": ["table", "folded_queue", "type", "failure_reason"]}
        ),
        migrations.AddField("policy", "type", models.CharField(blank=True, max_length=255)),
        migrations.AddField("policy", "failure_reason", models.IntegerField(null=True)),
        migrations.AddField("policy", "waive_minimum", models.BooleanField(default=False)),
        migrations.AddField("policy", "waived_days", models.PositiveIntegerField(null=True)),
        migrations.AddField("policy", "export_keep", models.CharField(blank=True, max_length=12)),
        migrations.AddField(
            "policy",
            "conditions_digest",
            models.CharField(default="", editable=False, max_length=64),
            preserve_default=False,
        ),
        migrations.RunPython(fill_digests, migrations.RunPython.noop),
    ]
