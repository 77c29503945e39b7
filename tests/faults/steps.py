"""The steps of the batch protocol, at each of which a worker reports to the test and waits for its word."""

from enum import StrEnum


class Step(StrEnum):
    CLAIMED = "claimed"
    LOCKED = "locked"
    EPOCH_RAISED = "epoch raised"
    SETTLING = "settling"  # the store was asked about an open intent, and the answer is not yet journalled
    FREEZING = "freezing"  # a cleanup's next rows are recorded, and not yet committed
    EXPORTING = "exporting"
    FILE_UNNAMED = "file unnamed"  # synced under its temporary name
    FILE_UNREAD = "file unread"
    READ = "read"  # and exported, where that is required
    INTENT_UNCOMMITTED = "intent uncommitted"
    INTENT_JOURNALLED = "intent journalled"
    LOOKING_AHEAD = "looking ahead"  # the write is under way, and the next batch is about to be read
    PREPARED_AHEAD = "prepared ahead"  # and exported, while this one's intent is still open
    COMMITTING = "committing"  # inside the job store's own commit; see witness.py
    WRITTEN = "written"
    OUTCOME_UNCOMMITTED = "outcome uncommitted"
    EXHAUSTED = "exhausted"
    END_UNCOMMITTED = "end uncommitted"
    WRAPPING_UP = "wrapping up"  # between the manifest and the receipt


class Replacing(StrEnum):
    """Of one file, for an erasure."""

    INTENDED = "replacement intended"
    FILE_UNNAMED = "replacement unnamed"
    FILE_UNREAD = "replacement unread"
    READ_BACK = "replacement read back"
    RECORDED = "replacement recorded"
    SWITCH_UNCOMMITTED = "switch uncommitted"
    SWITCHED = "switched"
    MANIFEST_SAVED = "manifest saved"  # and not yet the export's
    REMOVING = "removing the old file"  # it has been judged spare
    REMOVED = "old file removed"  # and the console does not know yet


OF_A_SLICE = (Step.CLAIMED, Step.LOCKED, Step.EPOCH_RAISED)
OF_AN_EXPORT = (Step.EXPORTING, Step.FILE_UNNAMED, Step.FILE_UNREAD)
OF_THE_END = (Step.EXHAUSTED, Step.END_UNCOMMITTED, Step.WRAPPING_UP)
UNCOMMITTED = (Step.FREEZING, Step.INTENT_UNCOMMITTED, Step.OUTCOME_UNCOMMITTED, Step.END_UNCOMMITTED)

# Not a step but a question. Answering no makes the run rest, so that it cannot end before its faults do.
ANOTHER_BATCH = "another batch?"
