"""Checking the whole chain, and every checkpoint against it. Reads only, and takes no lock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from retention.audit.breaks import excused_checkpoints
from retention.audit.checkpoint_files import BadCheckpoint, Checkpoint, parse, places
from retention.audit.findings import Finding, Kind
from retention.audit.guards import guards_in_place
from retention.audit.models import ChainHead
from retention.audit.storable import storable_text
from retention.audit.walk import first_break, read_head
from retention.core.errors import ExpectedFailure

_BAD_FILES_NAMED = 10

# A name to show, and how to read the file.
Source = tuple[str, Callable[[], Checkpoint]]


@dataclass
class Report:
    entries: int = 0
    checkpoints: int = 0  # copies in two places count once
    signed_length: int = 0  # the entries up to here match a checkpoint
    findings: list[Finding] = field(default_factory=list)


def check_history(
    *, given: tuple[str, bytes] | None = None, progress: Callable[[int], None] = lambda position: None
) -> Report:
    """`given` is the name and content of one more checkpoint, such as the copy that an auditor kept."""
    report = Report()
    # Files before the head: one written meanwhile must not make the history look truncated.
    sources = _stored(report)
    head, stray = read_head()
    report.entries = head.length
    if broken := first_break(head, progress=progress) or stray:
        report.findings.append(broken)
    _compare(sources, head, report, partial(progress, head.length))
    if given:
        _compare([(given[0], partial(parse, given[1]))], head, report, partial(progress, head.length))
    if not guards_in_place():
        report.findings.append(Finding(Kind.UNGUARDED))
    report.findings = _in_order(report.findings)
    return report


def _stored(report: Report) -> list[Source]:
    sources: list[Source] = []
    excused = excused_checkpoints()
    for place in places():
        try:
            names = [name for name in place.names() if name not in excused]
            sources += [(place.describe(name), partial(place.read, name)) for name in names]
        except ExpectedFailure as error:
            report.findings.append(Finding(Kind.UNREACHABLE, cause=str(error)))
    return sorted(sources, key=lambda source: source[0])


def _compare(sources: list[Source], head: ChainHead, report: Report, beat: Callable[[], None]) -> None:
    agreed, counted = 0, ""
    contradiction: Finding | None = None
    for file, checkpoint in _genuine(sources, report, beat):
        if checkpoint.name == counted:
            continue
        counted = checkpoint.name
        report.checkpoints += 1
        finding = checkpoint.contradiction(head, file, agreed=agreed)
        if finding and (contradiction is None or finding.kind == contradiction.kind == Kind.TRUNCATED):
            # The longest checkpoint knows best how much is missing.
            contradiction = finding
        elif contradiction is None:
            agreed = checkpoint.length
    report.signed_length = max(report.signed_length, agreed)
    if contradiction:
        report.findings.append(contradiction)


def _genuine(
    sources: list[Source], report: Report, beat: Callable[[], None]
) -> Iterator[tuple[str, Checkpoint]]:
    bad = 0
    for file, read in sources:
        beat()
        try:
            yield file, read()
        except BadCheckpoint as error:
            bad += 1
            if bad <= _BAD_FILES_NAMED:
                cause = storable_text(error)
                report.findings.append(Finding(Kind.BAD_CHECKPOINT, file=file, cause=cause))
        except ExpectedFailure as error:
            report.findings.append(Finding(Kind.UNREACHABLE, cause=str(error)))
            return


def _in_order(findings: list[Finding]) -> list[Finding]:
    """The earliest entry first, and each entry named once: the walk knows more than a checkpoint does."""
    by_entry: dict[int, Finding] = {}
    for finding in findings:
        if finding.entry is not None:
            by_entry.setdefault(finding.entry, finding)
    rest = dict.fromkeys(finding for finding in findings if finding.entry is None)
    return [*(by_entry[number] for number in sorted(by_entry)), *rest]
