"""The jobs of a made-up shop."""

from typing import NamedTuple

NAMESPACES = {
    "mail": "Notifications",
    "webhooks": "Integrations",
    "billing": "Billing",
    "images": "Media",
    "reports": "Reporting",
    "imports": "Catalog",
    "default": "Customers",
}


class JobType(NamedTuple):
    queue: str
    short_name: str
    successes: float  # its weight among finished jobs
    failures: float  # and among failed ones
    usual_ms: float
    payload: str  # {n} is a number of the job's own

    @property
    def name(self) -> str:
        """With its namespace, as .NET names a type."""
        return f"Acme.Commerce.{NAMESPACES[self.queue]}.Jobs.{self.short_name}Job"


JOB_TYPES = (
    JobType("mail", "SendInvoice", 24, 9, 180, '{{"to":"customer{n}@example.com","order":{n}}}'),
    JobType("mail", "SendNewsletter", 17, 8, 140, '{{"to":"reader{n}@example.org","subject":"Новости ☕"}}'),
    JobType("mail", "SendPasswordReset", 3, 1, 160, '{{"to":"user{n}@example.net"}}'),
    JobType("webhooks", "DeliverWebhook", 22, 38, 420, '{{"url":"https://example.com/hook/{n}"}}'),
    JobType("billing", "ChargeCard", 8, 14, 900, '{{"invoice":"INV-{n}","currency":"EUR"}}'),
    JobType("billing", "IssueRefund", 1, 3, 1100, '{{"invoice":"INV-{n}","reason":"Damaged in transit"}}'),
    JobType("images", "ResizeImage", 12, 11, 2300, '{{"file":"uploads/{n}.jpg","widths":[320,640,1280]}}'),
    JobType("reports", "BuildStatement", 2, 5, 14_000, '{{"account":{n},"format":"pdf"}}'),
    JobType("imports", "ImportCatalog", 1, 7, 41_000, '{{"supplier":{n},"file":"catalog-{n}.csv"}}'),
    JobType("default", "SyncContact", 10, 4, 260, '{{"contact":{n}}}'),
    JobType("default", "HealthPing", 6, 1, 12, '{{"probe":{n}}}'),
)
PING_TYPE = JOB_TYPES[10]
INCIDENT_TYPE, BULK_TYPE, LARGE_TYPE, REFUND_TYPE = JOB_TYPES[3], JOB_TYPES[1], JOB_TYPES[8], JOB_TYPES[5]
