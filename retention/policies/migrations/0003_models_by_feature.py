from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("policies", "0002_moved_store_and_accepted_losses"), ("runs", "0003_models_by_feature")]

    # The tables stay as they are, under their names. Only the app that owns each model changes.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField(model_name="heldid", name="hold"),
                migrations.RemoveField(model_name="hold", name="placed_by"),
                migrations.RemoveField(model_name="hold", name="release"),
                migrations.DeleteModel(name="Safeguards"),
                migrations.DeleteModel(name="StorePin"),
                migrations.DeleteModel(name="TableEpoch"),
                migrations.DeleteModel(name="HeldId"),
                migrations.DeleteModel(name="Hold"),
            ]
        )
    ]
