from retention.receipts.services import issue_receipt
from retention.runs.tasks import run_stopped

run_stopped.connect(issue_receipt)
