"""A bucket on loopback that follows Amazon's documentation of versioning, Object Lock and permissions."""

import base64
import hashlib
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

BASIC_PERMISSIONS = frozenset({"ListBucket", "GetObject", "PutObject", "DeleteObject"})
VERSION_PERMISSIONS = frozenset({"ListBucketVersions", "DeleteObjectVersion"})
_PAGE = 2  # so that a few versions already need several pages


@dataclass
class Version:
    key: str
    content: bytes | None  # None in a delete marker
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


class MockS3(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.permissions = BASIC_PERMISSIONS | VERSION_PERMISSIONS
        self.versioning = self.locked = self.gone = self.dripping = False
        self.undeletable = set()  # keys, as a bucket policy might name them
        self.versions = []  # oldest first
        self.asked = []  # the permission that each request needed
        self.closing = threading.Event()

    def current(self):
        return {version.key: version for version in self.versions}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        address, bucket = urlsplit(self.path), self.server
        self.key = unquote(address.path).lstrip("/").partition("/")[2]
        self.query = dict(parse_qsl(address.query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "PUT":
            action = "PutObject"
        elif self.command == "DELETE":
            action = "DeleteObjectVersion" if "versionId" in self.query else "DeleteObject"
        elif self.key:
            action = "GetObject"
        else:
            action = "ListBucketVersions" if "versions" in self.query else "ListBucket"
        bucket.asked.append(action)
        if bucket.dripping:
            self.drip()
        elif bucket.gone:
            self.refuse(404, "NoSuchBucket")
        elif action not in bucket.permissions or (
            self.command == "DELETE" and self.key in bucket.undeletable
        ):
            self.refuse(403, "AccessDenied", "Access Denied")
        else:
            getattr(self, action)()

    do_GET = do_HEAD = do_PUT = do_DELETE = serve

    def PutObject(self):
        claimed = self.headers["Content-MD5"]
        if claimed and base64.b64decode(claimed) != hashlib.md5(self.body).digest():
            return self.refuse(400, "BadDigest")
        # As on the many compatible servers that predate these checksums.
        if self.headers["x-amz-sdk-checksum-algorithm"]:
            return self.refuse(501, "NotImplemented")
        if self.server.locked and not claimed:
            return self.refuse(400, "InvalidRequest", "Content-MD5 is required with Object Lock")
        self.add(self.body)
        return self.answer(200)

    def GetObject(self):
        version = self.server.current().get(self.key)
        if version and version.content is not None:
            return self.answer(200, version.content)
        return self.refuse(404, "NoSuchKey", marker=version is not None)

    def DeleteObject(self):
        self.add(None)
        self.answer(204, marker=self.server.versioning)

    def DeleteObjectVersion(self):
        [version] = [each for each in self.server.versions if each.id == self.query["versionId"]]
        if self.server.locked and version.content is not None:
            return self.refuse(403, "AccessDenied", "Access Denied because object protected by object lock.")
        self.server.versions.remove(version)
        return self.answer(204, marker=version.content is None)

    def ListBucket(self):
        prefix, entries = self.query.get("prefix", ""), set()
        for key, version in self.server.current().items():
            if key.startswith(prefix) and version.content is not None:
                folder, slash, _ = key.removeprefix(prefix).partition("/")
                entries.add(
                    f"<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
                    if slash and self.query.get("delimiter")
                    else f"<Contents><Key>{key}</Key></Contents>"
                )
        self.answer(200, f"<ListBucketResult>{''.join(sorted(entries))}</ListBucketResult>".encode())

    def ListBucketVersions(self):
        found = [each for each in reversed(self.server.versions) if each.key.startswith(self.query["prefix"])]
        if after := self.query.get("version-id-marker"):
            found = found[[each.id for each in found].index(after) + 1 :]
        listing = f"<IsTruncated>{'true' if found[_PAGE:] else 'false'}</IsTruncated>"
        for each in found[:_PAGE]:
            tag = "DeleteMarker" if each.content is None else "Version"
            listing += f"<{tag}><Key>{each.key}</Key><VersionId>{each.id}</VersionId></{tag}>"
        if found[_PAGE:]:
            listing += f"<NextKeyMarker>{each.key}</NextKeyMarker>"
            listing += f"<NextVersionIdMarker>{each.id}</NextVersionIdMarker>"
        self.answer(200, f"<ListVersionsResult>{listing}</ListVersionsResult>".encode())

    def add(self, content):
        bucket = self.server
        if not bucket.versioning:
            bucket.versions = [each for each in bucket.versions if each.key != self.key]
        if bucket.versioning or content is not None:
            bucket.versions.append(Version(self.key, content))

    def drip(self):
        """An answer that never ends, and is never silent for long."""
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not self.server.closing.wait(0.05):
            self.wfile.write(b"z")

    def refuse(self, status, code, message="", *, marker=False):
        error = f"<Error><Code>{code}</Code><Message>{message or code}</Message></Error>"
        self.answer(status, error.encode(), marker=marker)

    def answer(self, status, body=b"", *, marker=False):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if marker:
            self.send_header("x-amz-delete-marker", "true")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
