import re

from retention.config import environment
from retention.config.environment import KNOWN, PREFIX


def test_the_settings_reference_lists_every_variable_that_is_read(load, monkeypatch, request):
    read, real = set(), environment._as_written
    monkeypatch.setattr(environment, "_as_written", lambda name: read.add(name) or real(name))
    load(EXPORT_STORAGE="s3://exports")  # or the bucket's own variables would go unread

    page = (request.config.rootpath / "docs/reference/settings.md").read_text()
    listed = re.findall(r"^\| `(RETENTION_\w+)` \|", page, re.M)

    assert sorted(listed) == sorted(read) == sorted(PREFIX + name for name in KNOWN)
