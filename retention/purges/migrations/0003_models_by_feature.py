from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("purges", "0002_preparation_attempts")]

    # The tables stay as they are, under their names. Only the app that owns each model changes.
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel(name="Receipt")])
    ]
