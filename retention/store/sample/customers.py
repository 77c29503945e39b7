"""The made-up shop's customers, and the payloads that name them."""

import re
from typing import NamedTuple

from retention.store.sample.jobs import JobType

_REGULAR_ONE_IN = 100  # jobs
_ESCAPED = re.compile(r"""[^ -~]|["+'&<>`]""")


class Customer(NamedTuple):
    number: int
    email: str
    name: str


# They recur in every table. Some have characters that JSON escapes, and two are part of another's
# address or number, which tells a search from an erasure.
REGULARS = (
    Customer(48213, "anna.berg@example.com", "Anna Berg"),
    Customer(148213, "joanna.berg@example.com", "Joanna Berg"),
    Customer(51877, "zoe+shop@example.org", "Zoë Müller"),
    Customer(60342, "sean.o'neill@example.net", "Seán O'Neill"),
    Customer(73905, "i.sokolova@example.org", "Ирина Соколова"),
)

# For the other types, the plain payload serves.
_PAYLOADS = {
    "SendInvoice": '{{"to":"{email}","name":"{name}","customerId":{customer},"order":{n}}}',
    "SendNewsletter": '{{"to":"{email}","subject":"Caf\\u00E9 \\u0026 more"}}',
    "SendPasswordReset": '{{"to":"{email}","customerId":{customer}}}',
    "DeliverWebhook": '{{"url":"https://partner.example.com/hooks/{n}","body":"{event}"}}',
    "ChargeCard": '{{"invoice":"INV-{n}","customerId":{customer},"currency":"EUR"}}',
    "IssueRefund": '{{"invoice":"INV-{n}","customerId":{customer},"reason":"Damaged in transit"}}',
    "BuildStatement": '{{"customerId":{customer},"format":"pdf"}}',
    "SyncContact": '{{"customerId":{customer},"email":"{email}","name":"{name}"}}',
}


def customer_of(job_number: int) -> Customer:
    if (place := job_number % (_REGULAR_ONE_IN * len(REGULARS))) < len(REGULARS):
        return REGULARS[place]
    number = 200_000 + job_number % 49_999
    return Customer(number, f"customer{number}@example.com", f"Customer {number}")


def as_a_regulars(job_number: int, turn: int) -> int:
    """A number near this one that belongs to a regular, to each in turn."""
    return job_number - job_number % (_REGULAR_ONE_IN * len(REGULARS)) + turn % len(REGULARS)


def payload_of(kind: JobType, job_number: int) -> str:
    number, email, name = customer_of(job_number)
    template, email = _PAYLOADS.get(kind.short_name, kind.payload), _escaped(email)
    event = f'{{"event":"order.paid","order":{job_number},"email":"{email}"}}'  # JSON inside a string
    return template.format(
        n=job_number,
        customer=number,
        email=email,
        name=_escaped(name),
        event=_escaped(event) if "{event}" in template else "",
    )


def _escaped(text: str) -> str:
    """As System.Text.Json writes a string."""
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04X}", text.replace("\\", "\\\\"))
