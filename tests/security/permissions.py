"""Who may use each route, by method. Written out from the roles, and never read from the views."""

ANYONE = None  # signed in or not
VIEWER = frozenset({"viewer", "operator", "approver", "auditor", "payload_reader", "admin"})
ACCOUNT = VIEWER | {"superuser"}  # it has no role
OPERATOR = REQUESTER = frozenset({"operator"})
APPROVER = frozenset({"approver"})
AUDITOR = frozenset({"auditor"})
PAYLOAD_READER = frozenset({"payload_reader"})
ADMIN = frozenset({"admin"})
NO_PERSON = frozenset()

_TABLE = [
    ("GET", ANYONE, "healthz readyz openid_connect_callback"),
    ("GET POST", ANYONE, "account_login account_logout mfa_authenticate web:preferences"),
    ("GET POST", ANYONE, "accounts:forgot_password accounts:link accounts:follow_link"),
    ("POST", ANYONE, "accounts:sso"),
    ("GET", NO_PERSON, "metrics"),  # it has a token of its own
    ("GET", VIEWER, "dashboard:overview dashboard:figures dashboard:store dashboard:store_checks"),
    ("GET", VIEWER, "web:api api:schema"),
    # One's own account
    ("GET", ACCOUNT, "accounts:me api:me api:tokens"),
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
    ("GET", VIEWER, "approvals:inbox approvals:detail approvals:prepared policies:exposure"),
    ("GET", VIEWER, "approvals:approve approvals:reject approvals:cancel approvals:comment"),
    ("GET", VIEWER, "api:requests api:request api:request_comments"),
    ("POST", APPROVER, "approvals:approve approvals:reject api:request_approve api:request_reject"),
    ("POST", REQUESTER, "approvals:cancel api:request_cancel"),
    ("POST", OPERATOR | APPROVER | ADMIN, "approvals:comment api:request_comments"),
    # Policies, safeguards and holds
    ("GET", VIEWER, "policies:list policies:rules policies:detail policies:preview policies:safeguards"),
    ("GET", VIEWER, "policies:holds policies:hold policies:hold_effect policies:hold_rows policies:hold_ids"),
    ("GET", VIEWER, "api:policies api:policy api:policy_preview api:safeguards"),
    ("GET", VIEWER, "api:holds api:hold api:hold_ids"),
    ("GET", OPERATOR, "policies:draft_preview policies:draft_schedule policies:queue_options"),
    ("GET POST", OPERATOR, "policies:new policies:edit policies:enable policies:delete policies:run"),
    ("GET POST", OPERATOR, "policies:edit_safeguards policies:new_hold policies:release policies:renew"),
    ("POST", OPERATOR, "api:policy_renew"),
    ("POST", OPERATOR, "policies:disable api:policies api:policy_run api:holds api:hold_release"),
    ("PATCH", OPERATOR, "api:policy api:safeguards"),
    ("DELETE", OPERATOR, "api:policy"),
    # The DLQ, purges and restores
    ("GET", VIEWER, "purges:dlq purges:dlq_rows purges:dlq_summary purges:dlq_groups purges:job"),
    ("GET", VIEWER, "purges:trace api:dlq api:dlq_groups api:job api:trace"),
    ("POST", PAYLOAD_READER, "purges:job_reveal api:job_reveal"),
    ("GET POST", OPERATOR, "purges:new purges:restore"),
    ("POST", OPERATOR, "purges:new_preview purges:restore_preview"),
    ("POST", OPERATOR, "purges:trace_restore api:purges api:run_restore api:run_restore_preview"),
    # Exports and receipts
    ("GET", VIEWER, "purges:exports purges:export purges:export_verifying"),
    ("GET", VIEWER, "purges:receipt purges:receipt_edition purges:receipt_file"),
    ("GET", VIEWER, "api:exports api:export api:export-files api:receipt"),
    ("POST", PAYLOAD_READER, "purges:export_rows purges:export_files"),
    ("GET", PAYLOAD_READER, "api:export-rows api:export-tar"),
    ("POST", OPERATOR | AUDITOR | PAYLOAD_READER, "purges:export_verify api:export-verify"),
    ("GET POST", OPERATOR, "purges:export_delete"),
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
]

RULES = {
    (name, method): who
    for methods, who, names in _TABLE
    for name in names.split()
    for method in methods.split()
}
