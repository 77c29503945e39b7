"""Files as HTTP responses, for the pages and the API alike."""

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header

from retention.exports.downloads import Download
from retention.purges.models import Receipt


def export_response(download: Download) -> StreamingHttpResponse:
    response = StreamingHttpResponse(download.chunks, content_type=download.content_type)
    response["Content-Disposition"] = content_disposition_header(True, download.name) or ""
    # Or nginx would spool the payloads to its own disk.
    response["X-Accel-Buffering"] = "no"
    if download.size is not None:
        response["Content-Length"] = download.size
    add_never_cache_headers(response)
    return response


def receipt_response(receipt: Receipt) -> HttpResponse:
    response = HttpResponse(receipt.text, content_type="application/json")
    response["Content-Disposition"] = content_disposition_header(True, receipt.file_name) or ""
    return response
