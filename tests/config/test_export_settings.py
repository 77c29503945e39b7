import pytest
from django.core.exceptions import ImproperlyConfigured

SECRET = "hunter2"
BUCKET = {"EXPORT_STORAGE": "s3://exports"}

BAD = [
    ("EXPORT_ENCRYPTION", {"EXPORT_ENCRYPTION": "off"}),
    *(
        ("EXPORT_STORAGE", {"EXPORT_STORAGE": text})
        for text in ("exports", "gs://b", "s3://", "s3://host:9000/b", "s3://b/../c", f"s3://id:{SECRET}@b")
    ),
    *(
        ("S3_ENDPOINT_URL", {**BUCKET, "S3_ENDPOINT_URL": text})
        for text in ("s3.example.com", "https://s3.example.com:port", f"https://id:{SECRET}@s3.example.com")
    ),
    ("S3_ACCESS_KEY_ID", {**BUCKET, "S3_SECRET_ACCESS_KEY": SECRET}),
    # Or exports meant for a bucket would go to the local disk without a word.
    ("EXPORT_STORAGE", {"S3_ENDPOINT_URL": "https://s3.example.com"}),
]


@pytest.mark.parametrize(("named", "variables"), BAD, ids=lambda value: str(value)[-50:])
def test_a_bad_setting_is_one_line_that_names_it(load, named, variables):
    with pytest.raises(ImproperlyConfigured, match=rf"\ARETENTION_{named}\b.+\Z") as refused:
        load(**variables)

    assert SECRET not in str(refused.value)


def test_exports_are_encrypted_and_in_the_data_folder_by_default(load):
    settings = load()

    assert settings.RETENTION_EXPORT_ENCRYPTION == "age"
    assert settings.STORAGES["exports"]["OPTIONS"] == {"location": settings.RETENTION_DATA_DIR / "exports"}
