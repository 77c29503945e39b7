"""Makes erasure/: what the product leaves of the first release's sample once two rows are erased from it.

    python -m tests.formats.make_erasure_sample

Never remake it once it is released. Its keys, and the earlier manifest and receipt, are those of that sample.
"""

import json
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from tests.deployment.steps import ROOT, erase
from tests.formats.make_sample import SAMPLES, install, refuse_traces, set_up_django
from tests.support.installation import Installation, wait_for
from tests.support.postgres import scratch_database

BEFORE, AFTER = SAMPLES / "0.1.0", SAMPLES.parent / "erasure"
# One shares its file with another row, and one is alone in its file.
ERASED = {"plain": "ErrorDetails", "awkward": "Payload"}
FOLDER = "exports/run-1"


def rows_before():
    return json.loads((BEFORE / "expected.json").read_text())["dlq"]["rows"]


def main():
    set_up_django(__spec__.name)
    from tests.support.queue import Queue  # its factories need Django set up

    values = [rows_before()[key][column].splitlines()[0] for key, column in ERASED.items()]
    with tempfile.TemporaryDirectory() as scratch, scratch_database() as url:
        Queue(url).create()
        sample = Path(scratch) / "sample"
        variables = {"RETENTION_STORE_URL": url, "RETENTION_ENVIRONMENT": "Format sample"}
        with Installation(Path(scratch) / "site", **variables) as site:
            install(BEFORE, site)
            site.manage("check_store", "--accept", "--moved")
            site.serve()
            eraser, route = erase(site, site.api("approver"), *values)
            certificate = wait_for(lambda: eraser.send("GET", f"{route}certificate/"), "the certificate")
            shutil.copytree(site.data / FOLDER, sample / FOLDER)
        (sample / "certificate.json").write_bytes(certificate.content)
        refuse_traces(sample, [scratch, ROOT, sys.prefix, f"'{socket.gethostname()}"])
        shutil.rmtree(AFTER, ignore_errors=True)
        shutil.copytree(sample, AFTER)
    print(f"Made {AFTER.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
