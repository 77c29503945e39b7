from django.db import migrations, models


def move_cursors(apps, schema_editor):
    """A restore kept its cursor in the column that has a cleanup's place in the table."""
    for run in apps.get_model("runs", "Run").objects.filter(kind="restore", position__isnull=False):
        run.restore_cursor, run.position = run.position or {}, None
        run.save(update_fields=["restore_cursor", "position"])


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_models_by_feature")]

    operations = [
        migrations.AddField(model_name="run", name="restore_cursor", field=models.JSONField(default=dict)),
        migrations.RunPython(move_cursors, migrations.RunPython.noop),
    ]
