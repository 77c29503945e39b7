import pytest

from retention.exports.chores import clear_export_files
from retention.exports.lifetime import remove_expired_exports
from retention.exports.strays import clear_strays


@pytest.fixture
def chores(clocks):
    def after(**span):
        clocks.advance(**span)
        remove_expired_exports()
        clear_export_files()
        clear_strays()

    return after
