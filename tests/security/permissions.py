"""Who may use each route, by method. Written out from the roles, and never read from the views."""

ANYONE = None  # signed in or not
VIEWER = frozenset({"viewer", "operator", "approver", "auditor", "payload_reader", "admin"})
ACCOUNT = VIEWER | {"superuser"}  # it has no role
OPERATOR = REQUESTER = frozenset({"operator"})
APPROVER = frozenset({"approver"})
AUDITOR = frozenset({"auditor"})
PAYLOAD_READER = frozenset({"payload_reader"})
ADMIN = frozenset({"admin"})
TWO_ROLES = frozenset({"an operator who is a payload reader"})  # so neither alone
NO_PERSON = frozenset()

_TABLE = [
    ("GET", ANYONE, "healthz readyz openid_connect_callback"),
    ("GET POST", ANYONE, "account_login account_logout mfa_authenticate web:preferences"),
    ("GET POST", ANYONE, "accounts:forgot_password accounts:link accounts:follow_link"),
    ("POST", ANYONE, "accounts:sso"),
    ("GET", NO_PERSON, "metrics"),  # it has a token of its own
    ("GET", VIEWER, "dashboard:overview dashboard:figures dashboard:store dashboard:store_checks"),
    ("GET", VIEWER, "api:tables api:table"),
    ("GET POST", OPERATOR, "dashboard:budget"),
    ("PATCH", OPERATOR, "api:table"),
    ("GET", VIEWER, "web:api api:schema"),
    # One's own account
    ("GET", ACCOUNT, "accounts:me accounts:resume api:me api:tokens"),
    ("GET POST", ACCOUNT, "accounts:change_password accounts:change_email accounts:new_token"),
    ("GET POST", ACCOUNT, "accounts:add_totp accounts:confirm"),
    ("POST", ACCOUNT, "accounts:revoke_token accounts:remove_totp accounts:renew_codes"),
    ("DELETE", ACCOUNT, "api:token"),
    # People
    ("GET", VIEWER, "accounts:people api:approvers"),
    ("GET", ADMIN | AUDITOR, "accounts:person api:people api:person api:invitations"),
    ("GET POST", ADMIN, "accounts:invite accounts:grant accounts:revoke"),
    ("GET POST", ADMIN, "accounts:deactivate accounts:reactivate"),
    ("POST", ADMIN, "accounts:resend accounts:withdraw api:invitations api:invitation-resend"),
    ("POST", ADMIN, "api:person-grant api:person-revoke api:person-deactivate api:person-reactivate"),
    ("DELETE", ADMIN, "api:invitation"),
    ("GET", ADMIN, "notifications:list"),
    ("POST", ADMIN, "notifications:test notifications:retry"),
    # Requests
    ("GET", VIEWER, "requests:inbox requests:detail requests:prepared policies:exposure"),
    ("GET", VIEWER, "requests:approve requests:reject requests:cancel requests:comment requests:progress"),
    ("GET", VIEWER, "api:requests api:request api:request_comments"),
    ("POST", APPROVER, "requests:approve requests:reject api:request_approve api:request_reject"),
    ("POST", REQUESTER, "requests:cancel api:request_cancel"),
    ("POST", OPERATOR | APPROVER | ADMIN, "requests:comment api:request_comments"),
    # Policies, safeguards and holds
    ("GET", VIEWER, "policies:list policies:rules policies:detail policies:preview safeguards:detail"),
    ("GET", VIEWER, "holds:list holds:detail holds:effect holds:rows holds:ids"),
    ("GET", VIEWER, "api:policies api:policy api:policy_preview api:safeguards"),
    ("GET", VIEWER, "api:holds api:hold api:hold_ids"),
    ("GET", OPERATOR, "policies:draft_preview policies:draft_schedule policies:queue_options"),
    ("GET", OPERATOR, "policies:type_options policies:draft_overlaps"),
    ("POST", OPERATOR, "policies:protect"),
    ("GET POST", OPERATOR, "policies:new policies:edit policies:enable policies:delete policies:run"),
    ("GET POST", OPERATOR, "safeguards:edit holds:new holds:release policies:renew"),
    ("POST", OPERATOR, "api:policy_renew"),
    ("POST", OPERATOR, "policies:disable api:policies api:policy_run api:holds api:hold_release"),
    ("POST", OPERATOR, "api:hold_preview"),
    ("PATCH", OPERATOR, "api:policy api:safeguards"),
    ("DELETE", OPERATOR, "api:policy"),
    ("GET", VIEWER, "policy_sets:overview policy_sets:yaml policy_sets:json policy_sets:exposure"),
    ("GET POST", OPERATOR, "policy_sets:upload"),
    ("GET", VIEWER, "api:policy_set"),
    ("POST", VIEWER, "api:policy_set_plan"),
    ("PUT", OPERATOR, "api:policy_set"),
    # The DLQ, purges and restores
    ("GET", VIEWER, "jobs:dlq jobs:dlq_rows jobs:dlq_summary jobs:dlq_groups jobs:job"),
    ("GET", VIEWER, "jobs:archive jobs:archive_rows jobs:archive_summary jobs:archive_groups"),
    ("GET", VIEWER, "jobs:dlq_csv jobs:dlq_ids jobs:archive_csv jobs:archive_ids"),
    ("GET", VIEWER, "api:archive api:archive_groups api:dlq_csv api:archive_csv"),
    ("GET", VIEWER, "jobs:trace api:dlq api:dlq_groups api:job api:trace"),
    ("POST", PAYLOAD_READER, "jobs:job_reveal api:job_reveal"),
    ("GET POST", OPERATOR, "purges:new restores:new"),
    ("POST", OPERATOR, "purges:preview restores:preview"),
    ("POST", OPERATOR, "jobs:restore api:purges api:run_restore api:run_restore_preview"),
    # Causes
    ("GET", VIEWER, "causes:list causes:table causes:detail causes:jobs causes:samples"),
    ("GET", VIEWER, "api:causes api:cause api:cause_notes api:cause_samples"),
    ("GET POST", OPERATOR, "causes:mark"),
    ("POST", OPERATOR, "causes:note causes:remove_note api:cause_mark api:cause_notes"),
    ("DELETE", OPERATOR, "api:cause_note"),
    ("POST", PAYLOAD_READER, "causes:reveal api:cause_reveal"),
    # Searches
    ("GET", VIEWER, "searches:list"),  # without the role, it only says why not
    ("GET", PAYLOAD_READER, "searches:detail searches:progress searches:ids"),
    ("GET", PAYLOAD_READER, "api:searches api:search api:search_jobs"),
    ("POST", PAYLOAD_READER, "searches:start searches:cancel api:searches api:search_cancel"),
    # Erasures by the API
    ("GET", VIEWER, "api:erasures api:erasure api:erasure_certificate"),
    ("POST", TWO_ROLES, "api:erasures"),
    ("GET", PAYLOAD_READER | APPROVER, "api:erasure_matches"),
    ("POST", PAYLOAD_READER | APPROVER, "api:erasure_reveal"),
    ("POST", OPERATOR, "api:erasure_resume api:erasure_dismiss"),
    ("POST", OPERATOR | APPROVER, "api:erasure_cancel"),
    # Erasures
    ("GET", VIEWER, "erasures:list erasures:detail erasures:progress"),
    ("GET", VIEWER, "erasures:new"),  # without the roles, it only says why not
    ("GET", VIEWER, "erasures:certificate erasures:edition erasures:file"),
    ("POST", TWO_ROLES, "erasures:new erasures:again"),
    ("GET", PAYLOAD_READER | APPROVER, "erasures:rows"),
    ("POST", PAYLOAD_READER | APPROVER, "erasures:reveal"),
    ("POST", OPERATOR, "erasures:resume erasures:dismiss"),
    ("POST", OPERATOR | APPROVER, "erasures:cancel"),
    # Exports and receipts
    ("GET", VIEWER, "exports:list exports:detail exports:verifying"),
    ("GET", VIEWER, "receipts:detail receipts:edition receipts:file"),
    ("GET", VIEWER, "api:exports api:export api:export-files api:receipt"),
    ("POST", PAYLOAD_READER, "exports:rows exports:files"),
    ("GET", PAYLOAD_READER, "api:export-rows api:export-tar"),
    ("POST", OPERATOR | AUDITOR | PAYLOAD_READER, "exports:verify api:export-verify"),
    ("GET POST", OPERATOR, "exports:delete"),
    ("POST", OPERATOR, "api:export-delete"),
    # Runs
    ("GET", VIEWER, "runs:list runs:detail runs:progress runs:skipped runs:pacing runs:pacing_signals"),
    ("GET", VIEWER, "api:runs api:run api:run_batches api:pacing api:pacing_signals"),
    ("POST", OPERATOR, "runs:pause runs:resume runs:ignore_window runs:keep_window"),
    ("POST", OPERATOR, "api:run_pause api:run_resume api:run_ignore_window"),
    ("POST", OPERATOR | APPROVER, "runs:cancel api:run_cancel"),
    ("POST", OPERATOR, "runs:pacing_change"),
    ("PATCH", OPERATOR, "api:pacing"),
    # The audit history
    ("GET", AUDITOR, "audit:list audit:entry audit:thread audit:proof audit:checkpoints audit:checkpoint"),
    ("GET", AUDITOR, "api:audit api:audit-csv api:audit-jsonl"),
    ("POST", AUDITOR, "audit:csv audit:jsonl audit:verify"),
    ("GET", AUDITOR, "receipts:report api:report api:report-csv"),
    ("POST", AUDITOR, "receipts:report_json receipts:report_csv"),
]

RULES = {
    (name, method): who
    for methods, who, names in _TABLE
    for name in names.split()
    for method in methods.split()
}
