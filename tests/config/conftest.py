import importlib
import os
import sys

import pytest

import retention.config

_SETTINGS = "retention.config.settings"


@pytest.fixture
def load(tmp_path):
    """`load(BATCH_SIZE="5")`: the settings as a new process would read them from these variables."""

    def settings_with(**variables):
        given = {"DATA_DIR": str(tmp_path / "data"), **variables}
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("RETENTION_")]:
                patch.delenv(name)
            for name, value in given.items():
                patch.setenv(f"RETENTION_{name}", value)
            for module in [module for module in sys.modules if module.startswith(_SETTINGS)]:
                patch.delitem(sys.modules, module)
            patch.delattr(retention.config, "settings")
            return importlib.import_module(_SETTINGS)

    return settings_with
