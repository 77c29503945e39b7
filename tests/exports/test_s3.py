import uuid
from dataclasses import replace

import pytest

from retention.exports import storage, writing
from retention.exports.models import Export
from retention.exports.reading import read_file
from retention.storage.errors import DamagedExport, ExportError
from tests.deployment.steps import ended, restore, set_up, start_purge
from tests.support.exports import dlq_row, exported
from tests.support.fixtures.s3 import keep_exports_in
from tests.support.installation import Installation, free_port

pytestmark = [pytest.mark.servers, pytest.mark.django_db]


def test_files_and_manifest_go_to_the_bucket_and_come_back(s3_exports, export_folder):
    rows = [dlq_row("a"), dlq_row("b", Payload="🔥\0")]
    file = exported(*rows)
    writing.write_manifest(1)

    names = [file.name, Export.objects.get().manifest_name]
    assert s3_exports.keys() == ["retention-console.json", *names]
    assert (storage.folders(), storage.files_in("run-1")) == (["run-1"], names)
    assert read_file(file) == [row.values for row in rows]
    assert not export_folder.exists()


def test_a_swapped_or_missing_object_is_named(s3_exports):
    file, other = exported(dlq_row("a")), exported(dlq_row("b"))

    storage.save(file.name, storage.read(other.name))
    storage.delete(other.name)

    with pytest.raises(DamagedExport, match=f"{file.name} .*replaced"):
        read_file(file)
    with pytest.raises(DamagedExport, match=f"{other.name} is missing"):
        read_file(other)


@pytest.mark.parametrize(
    ("option", "cause"), [("endpoint_url", "Could not connect"), ("secret_key", "SignatureDoesNotMatch|403")]
)
def test_storage_that_cannot_be_used_names_the_cause_and_is_not_damage(s3_exports, settings, option, cause):
    file = exported()
    wrong = {"endpoint_url": f"http://127.0.0.1:{free_port()}", "secret_key": "not-the-secret"}[option]
    broken = {**settings.STORAGES["exports"], "OPTIONS": {**s3_exports.options, option: wrong}}
    settings.STORAGES = {**settings.STORAGES, "exports": broken}

    for attempt in (exported, lambda: read_file(file)):
        with pytest.raises(
            ExportError, match=f"s3://{s3_exports.name}/{s3_exports.prefix} .*({cause})"
        ) as raised:
            attempt()
        assert not isinstance(raised.value, DamagedExport)
        assert s3_exports.secret not in str(raised.value) and "not-the-secret" not in str(raised.value)


@pytest.fixture
def new_bucket(s3_bucket, settings):
    def make(**options):
        bucket = replace(s3_bucket, name=uuid.uuid4().hex)
        bucket.client().create_bucket(Bucket=bucket.name, **options)
        keep_exports_in(bucket, settings)
        return bucket

    return make


def versions_of(bucket, name):
    found = bucket.client().list_object_versions(Bucket=bucket.name, Prefix=f"{bucket.prefix}/{name}")
    return [*found.get("Versions", []), *found.get("DeleteMarkers", [])]


def test_a_deleted_file_leaves_no_version(new_bucket):
    bucket = new_bucket()
    name = exported().name
    bucket.client().put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration={"Status": "Enabled"})
    storage.save(name, b"newer")
    assert len(versions_of(bucket, name)) == 2

    storage.delete(name)

    assert versions_of(bucket, name) == []


def test_a_locked_version_is_reported_until_it_can_go(new_bucket):
    bucket = new_bucket(ObjectLockEnabledForBucket=True)
    name = exported().name
    [version] = versions_of(bucket, name)
    address = {"Bucket": bucket.name, "Key": version["Key"], "VersionId": version["VersionId"]}
    bucket.client().put_object_legal_hold(**address, LegalHold={"Status": "ON"})

    for _ in range(2):
        with pytest.raises(ExportError, match="keeps old versions"):
            storage.delete(name)
    bucket.client().put_object_legal_hold(**address, LegalHold={"Status": "OFF"})
    storage.delete(name)

    assert versions_of(bucket, name) == []


def test_a_served_console_purges_into_the_bucket_and_restores_from_it(s3_bucket, queue, tmp_path):
    queue.add("dlq", 25, payload="🔥\0")
    jobs = queue.rows("dlq")
    variables = {"RETENTION_STORE_URL": queue.url, "RETENTION_BATCH_SIZE": "10", **s3_bucket.variables}

    with Installation(tmp_path / "site", **variables) as site:
        operator, approver = set_up(site)
        site.serve()
        operator.url = approver.url = site.url
        route, _ = start_purge(operator, approver)
        assert (ended(operator, route)["deleted"], queue.count("dlq")) == (25, 0)
        assert "is intact. Rows: 25." in site.manage("verify_export", 1).stdout
        assert restore(operator, route)["state"] == "succeeded"

    assert queue.rows("dlq") == jobs
    top = {key.partition("/")[0] for key in s3_bucket.keys()}  # noqa: SIM118
    assert top == {"checkpoints", "retention-console.json", "run-1"}
    assert not (site.data / "exports").exists()
    assert s3_bucket.secret not in site.log.read_text()
