"""Export storage in an S3-compatible bucket. Imported only when one is configured."""

import base64
import hashlib
from contextlib import suppress
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from django.utils.encoding import force_bytes
from storages.backends.s3 import S3Storage

from retention.storage.errors import VersionsRemain

# Two tries of at most 20 seconds of silence each end before a run's default lease does.
_CONNECT_SECONDS = 5
_READ_SECONDS = 15
_ATTEMPTS = 2
# The HTTP statuses of a lock, a missing permission and a call that the server lacks.
_REFUSALS = (400, 403, 405, 409, 501)


class BucketStorage(S3Storage):
    failures = (Boto3Error, BotoCoreError, ClientError)

    def __init__(self, **options: Any) -> None:
        client = Config(
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=_READ_SECONDS,
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
            signature_version="s3v4",
            # Many compatible servers know neither bucket host names nor Amazon's newer checksums.
            # Every file is read back and compared anyway.
            s3={"addressing_style": "path" if options.get("endpoint_url") else "auto"},
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        if options.get("access_key"):
            # Otherwise AWS_* variables meant for something else would be mixed with ours.
            options = {"security_token": None, "session_profile": None, **options}
        super().__init__(client_config=client, **options)

    def __str__(self) -> str:
        return f"s3://{self.bucket_name}/{self.location}".rstrip("/")

    def _save(self, name: str, content: File) -> str:
        """A batch is bounded in bytes, so one request carries it and a crash leaves no unfinished upload."""
        content.seek(0)
        body = force_bytes(content.read())
        self._client.put_object(
            **self._address(name),
            Body=body,
            # Labelled as gzip, a .gz file would be unpacked on the way by HTTP clients.
            ContentType="application/octet-stream",
            # Object Lock demands a checksum, and this is the one that compatible servers know too.
            ContentMD5=base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode(),
        )
        return name

    def _open(self, name: str, mode: str = "rb") -> File:
        """By GET: the answer to a HEAD does not tell a missing file from a missing bucket."""
        try:
            return File(self._client.get_object(**self._address(name))["Body"], name)
        except self._client.exceptions.NoSuchKey:
            raise FileNotFoundError(name) from None

    def delete(self, name: str) -> None:
        """With its old versions. A bucket without versioning leaves no marker, and is asked nothing more."""
        address = self._address(name)
        with suppress(self._client.exceptions.NoSuchKey):
            # Each plain delete would pile another marker on a file that is hidden already.
            if self._is_behind_marker(address) or self._client.delete_object(**address).get("DeleteMarker"):
                self._delete_versions(address)

    def _is_behind_marker(self, address: dict[str, str]) -> bool:
        try:
            self._client.head_object(**address)
        except ClientError as error:
            return error.response["ResponseMetadata"]["HTTPHeaders"].get("x-amz-delete-marker") == "true"
        return False

    def _delete_versions(self, address: dict[str, str]) -> None:
        listing = self._client.get_paginator("list_object_versions")
        try:
            found = listing.paginate(Bucket=self.bucket_name, Prefix=address["Key"]).build_full_result()
            # Markers last, or a version that cannot go would come back into sight.
            for version in [*found.get("Versions", []), *found.get("DeleteMarkers", [])]:
                if version["Key"] == address["Key"]:
                    with suppress(self._client.exceptions.NoSuchKey):
                        self._client.delete_object(**address, VersionId=version["VersionId"])
        except ClientError as error:
            # Servers word a lock and a missing permission in many ways, and some word them alike.
            if error.response["ResponseMetadata"]["HTTPStatusCode"] not in _REFUSALS:
                raise
            answer = str(error).partition("\n")[0].rstrip(".")
            raise VersionsRemain(f"The bucket {self} keeps old versions. {answer}.") from error

    @property
    def _client(self) -> Any:
        return self.connection.meta.client

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self.bucket_name, "Key": self._normalize_name(name)}
