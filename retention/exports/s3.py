"""Export storage in an S3-compatible bucket. Imported only when one is configured."""

from typing import Any

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage

# Two tries of at most 20 seconds of silence each end before a run's default lease does.
_CONNECT_SECONDS = 5
_READ_SECONDS = 15
_ATTEMPTS = 2
# A batch is bounded in bytes, so one request carries it and a crash leaves no unfinished upload to pay for.
_SINGLE_REQUEST_BYTES = 4 * 1024**3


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
        transfer = TransferConfig(
            use_threads=False, multipart_threshold=_SINGLE_REQUEST_BYTES, num_download_attempts=1
        )
        if options.get("access_key"):
            # Otherwise AWS_* variables meant for something else would be mixed with ours.
            options = {"security_token": None, "session_profile": None, **options}
        super().__init__(client_config=client, transfer_config=transfer, **options)

    def get_object_parameters(self, name: str) -> dict[str, str]:
        # Left to guess, it labels a .gz file as gzip-encoded, and HTTP clients then unpack it on the way.
        return {"ContentType": "application/octet-stream"}

    def __str__(self) -> str:
        return f"s3://{self.bucket_name}/{self.location}".rstrip("/")
