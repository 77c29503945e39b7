"""What goes wrong in the made-up shop, in the words of .NET and of the queue.

In a text, {n} is the job's number, {email} and {customer} are its customer's, and {id} is a GUID.
"""

from typing import NamedTuple

from retention.store.chokaq import REASON_NUMBERS
from retention.store.sample.jobs import JOB_TYPES, JobType

_TOKEN = "CancellationToken cancellationToken"
_END_OF_INNER = "   --- End of inner exception stack trace ---"
_RETHROWN = "--- End of stack trace from previous location ---"
_QUEUE = (
    "   at ChokaQ.Core.Execution.BusJobDispatcher.DispatchAsync(String jobId, String jobType, String payload,"
    " CancellationToken ct)",
    "   at ChokaQ.Core.Processing.JobProcessor.ProcessJobAsync(String jobId, String jobType, String payload,"
    " String workerId, Int32 attemptCount, String createdBy, CancellationToken workerCt)",
)
_TOO_LONG = (
    "Retry lifetime expired before next attempt could be scheduled. CreatedAtUtc={created}Z;"
    " NextScheduledAtUtc={next}Z; MaxJobAge=00:40:00. Last error: "
)
_ATTEMPTS = {"MaxRetriesExceeded": 5, "Throttled": 5, "Transient": 5, "RetryLifetimeExpired": 9}


class Fault(NamedTuple):
    """One way for one type of job to fail."""

    kind: JobType
    reason: int
    attempts: int
    text: str


def _at(method: str) -> str:
    return f"   at {method}"


def _own(project: str, file: str, method: str, line: int) -> str:
    """A frame of the shop's own code, which is deployed with its symbols."""
    project = f"Acme.Commerce.{project}"
    return f"   at {project}.{file}.{method} in /src/{project}/{file.replace('.', '/')}.cs:line {line}"


def _faults(types: str, reason: str, *lines: str, after: str = "") -> list[Fault]:
    """For each of the job types named, or for all. A stack goes on down through its handler and the queue."""
    faults = []
    for kind in JOB_TYPES:
        if not types or kind.short_name in types.split():
            job, project = f"{kind.short_name}Job", kind.name.split(".")[2]
            handler = _own(project, f"Jobs.{job}Handler", f"HandleAsync({job} job, {_TOKEN})", 18 + len(job))
            text = "\n".join([*lines, handler, *_QUEUE] if lines[1:] else lines) + after
            prefix = _TOO_LONG if reason == "RetryLifetimeExpired" else ""
            faults.append(Fault(kind, REASON_NUMBERS[reason], _ATTEMPTS.get(reason, 1), prefix + text))
    return faults


def _answered(status: str, reason: str) -> list[Fault]:
    return _faults(
        "DeliverWebhook",
        reason,
        f"System.Net.Http.HttpRequestException: Response status code does not indicate success: {status}.",
        _at("System.Net.Http.HttpResponseMessage.EnsureSuccessStatusCode()"),
        _own("Integrations", "WebhookSender", "<>c__DisplayClass6_0.<<SendAsync>b__0>d.MoveNext()", 58),
        _RETHROWN,
        _at("Polly.ResiliencePipeline.ExecuteAsync(Func`2 callback, CancellationToken cancellationToken)"),
        _own("Integrations", "WebhookSender", f"SendAsync(Uri url, String body, {_TOKEN})", 52),
    )


def _refused(reason: str) -> list[Fault]:
    return _faults(
        "DeliverWebhook",
        reason,
        "System.Net.Http.HttpRequestException: Connection refused (partner.example.com:443)",
        " ---> System.Net.Sockets.SocketException (111): Connection refused",
        _at(
            "System.Net.Sockets.Socket.AwaitableSocketAsyncEventArgs.ThrowException(SocketError error,"
            f" {_TOKEN})"
        ),
        _at(f"System.Net.Http.HttpConnectionPool.ConnectToTcpHostAsync(String host, Int32 port, {_TOKEN})"),
        _END_OF_INNER,
        _at(f"System.Net.Http.HttpConnectionPool.ConnectAsync(HttpRequestMessage request, {_TOKEN})"),
        _at("System.Net.Http.HttpClient.<SendAsync>g__Core|83_0(HttpRequestMessage request)"),
        _own("Integrations", "PartnerClient", f"PostAsync(Uri url, HttpContent content, {_TOKEN})", 34),
    )


BAD_GATEWAY = [
    *_answered("502 (Bad Gateway)", "MaxRetriesExceeded"),
    *_answered("503 (Service Unavailable)", "Transient"),
    *_answered("429 (Too Many Requests)", "Throttled"),
]
PARTNER_DOWN = [*_refused("MaxRetriesExceeded") * 3, *_refused("RetryLifetimeExpired")]
NO_MAILBOX = _faults(
    "SendInvoice SendNewsletter SendPasswordReset",
    "MaxRetriesExceeded",
    "MailKit.Net.Smtp.SmtpCommandException: 5.1.1 <{email}>: Recipient address rejected: User unknown",
    _at("MailKit.Net.Smtp.SmtpClient.OnRecipientNotAccepted(MimeMessage message, MailboxAddress mailbox)"),
    _at(f"MailKit.Net.Smtp.SmtpClient.SendAsync(FormatOptions options, MimeMessage message, {_TOKEN})"),
    _own("Notifications", "SmtpMailer", f"SendAsync(MimeMessage message, {_TOKEN})", 47),
)
CARD_DECLINED = _faults(
    "ChargeCard",
    "FatalError",
    "FATAL: The card of customer {customer} was declined for invoice INV-{n}: insufficient_funds.",
    _own("Billing", "CardGateway", f"ChargeAsync(Invoice invoice, {_TOKEN})", 88),
)
DEADLOCK = _faults(
    "ChargeCard IssueRefund",
    "Transient",
    "Microsoft.EntityFrameworkCore.DbUpdateException: An error occurred while saving the entity changes."
    " See the inner exception for details.",
    " ---> Microsoft.Data.SqlClient.SqlException (0x80131904): Transaction (Process ID 73) was deadlocked on"
    " lock resources with another process and has been chosen as the deadlock victim. Rerun the transaction.",
    _at("Microsoft.Data.SqlClient.SqlConnection.OnError(SqlException exception, Boolean breakConnection)"),
    _at("Microsoft.Data.SqlClient.SqlDataReader.TryHasMoreRows(Boolean& moreRows)"),
    "ClientConnectionId:{id}",
    "Error Number:1205,State:51,Class:13",
    _END_OF_INNER,
    _at(f"Microsoft.EntityFrameworkCore.DbContext.SaveChangesAsync(Boolean acceptAllChanges, {_TOKEN})"),
    _own("Billing", "Ledger", f"PostAsync[TEntry](TEntry entry, {_TOKEN})", 112),
)
NOT_AN_IMAGE = _faults(
    "ResizeImage",
    "MaxRetriesExceeded",
    "SixLabors.ImageSharp.UnknownImageFormatException: Image cannot be loaded. Available decoders:",
    " - JPEG : JpegDecoder\n - PNG : PngDecoder\n - Webp : WebpDecoder\n",
    _at("SixLabors.ImageSharp.Formats.ImageFormatManager.ThrowInvalidDecoder(ImageFormatManager manager)"),
    _at(f"SixLabors.ImageSharp.Image.LoadAsync(DecoderOptions options, Stream stream, {_TOKEN})"),
    _own("Media", "Thumbnailer", f"ResizeAsync(Stream source, Int32[] widths, {_TOKEN})", 29),
)
_PRICE = (
    _at("System.Number.ThrowFormatException[TChar](ReadOnlySpan`1 value)"),
    _at("System.Decimal.Parse(String s, IFormatProvider provider)"),
    _own("Catalog", "PriceParser", "Parse(String text)", 21),
    _own("Catalog", "CatalogImporter", "<>c__DisplayClass4_0.<Import>b__1(CatalogRow row)", 66),
)
BAD_PRICE = _faults(
    "ImportCatalog",
    "MaxRetriesExceeded",
    "System.AggregateException: One or more errors occurred. (The input string '{n},00' was not in a correct"
    " format.) (The input string 'on request' was not in a correct format.)",
    " ---> System.FormatException: The input string '{n},00' was not in a correct format.",
    *_PRICE,
    _END_OF_INNER,
    _at("System.Threading.Tasks.Parallel.ForEach[TSource](IEnumerable`1 source, Action`1 body)"),
    _own("Catalog", "CatalogImporter", "Import(IReadOnlyList`1 rows)", 63),
    after="\n ---> (Inner Exception #1) System.FormatException: The input string 'on request' was not in a"
    " correct format.\n" + "\n".join(_PRICE) + "<---\n",
)
NO_SIGNING_KEY = _faults(
    "DeliverWebhook",
    "MaxRetriesExceeded",
    "System.Security.Cryptography.CryptographicException: The key {{{id}}} was not found in the key ring.",
    _at("Microsoft.AspNetCore.DataProtection.KeyManagement.KeyRingBasedDataProtector.Unprotect(Byte[] data)"),
    _own("Integrations", "PayloadSigner", "Sign(String body, Subscription subscription)", 26),
)
POOL_EXHAUSTED = _faults(
    "SyncContact BuildStatement",
    "MaxRetriesExceeded",
    "System.InvalidOperationException: Timeout expired.  The timeout period elapsed prior to obtaining a"
    " connection from the pool.  This may have occurred because all pooled connections were in use and max"
    " pool size was reached.",
    _at("Microsoft.Data.Common.ADP.ExceptionWithStackTrace(Exception e)"),
    _RETHROWN,
    _at("Dapper.SqlMapper.QueryRowAsync[T](IDbConnection cnn, Row row, CommandDefinition command)"),
    _own("Customers", "ContactRepository", f"FindAsync(Int64 customerId, {_TOKEN})", 41),
)
NO_EXCHANGE_RATE = _faults(
    "BuildStatement",
    "MaxRetriesExceeded",
    "System.Collections.Generic.KeyNotFoundException: The given key 'CHF' was not present in the dictionary.",
    _at("System.Collections.Generic.Dictionary`2.get_Item(TKey key)"),
    _own("Reporting", "ExchangeRates", "Convert(Money amount, String currency)", 37),
    _own("Reporting", "StatementBuilder", "Lines(Account account)+MoveNext()", 74),
    _at("System.Linq.Enumerable.ToList[TSource](IEnumerable`1 source)"),
)
NO_ADDRESS = _faults(
    "SendInvoice",
    "MaxRetriesExceeded",
    "Acme.Commerce.Notifications.RenderException: Invoice INV-{n} for {email} could not be rendered.",
    " ---> System.NullReferenceException: Object reference not set to an instance of an object.",
    _own("Notifications", "InvoiceRenderer", "FormatAddress(Customer customer)", 93),
    _own("Notifications", "InvoiceRenderer", f"RenderAsync(Invoice invoice, {_TOKEN})", 44),
    _END_OF_INNER,
    _own("Notifications", "InvoiceRenderer", f"RenderAsync(Invoice invoice, {_TOKEN})", 51),
)
TIMED_OUT = _faults("BuildStatement ImportCatalog", "Timeout", "Cancelled by: Timeout: Execution Timeout")
ZOMBIE = _faults("", "Zombie", "Zombie: Worker heartbeat expired during execution")
CANCELLED = _faults("", "Cancelled", "Cancelled by: Admin: support@example.com")
CALLED_OFF = _faults("SendNewsletter", "Cancelled", "Cancelled by admin (Batch)")

# Those that happen all year, with their weights.
EVERYDAY = (
    (BAD_GATEWAY, 26),
    (NO_MAILBOX, 19),
    (CARD_DECLINED, 14),
    (NOT_AN_IMAGE, 11),
    (DEADLOCK, 8),
    (TIMED_OUT, 7),
    (BAD_PRICE, 6),
    (ZOMBIE, 4),
    (CANCELLED, 3),
    (NO_SIGNING_KEY, 2),
)
