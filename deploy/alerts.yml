# Example Prometheus rules, for a scrape job named retention-console.
# Every web process reports the same figures, so the rules drop `instance`.
groups:
  - name: retention-console
    rules:
      - alert: RetentionConsoleDown
        expr: up{job="retention-console"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} or its console database does not answer."

      - alert: RetentionWorkerSilent
        expr: time() - max without (instance) (retention_worker_heartbeat_timestamp_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: No worker has run for five minutes, so nothing is deleted and nobody is notified.

      - alert: RetentionAlertStanding
        expr: max without (instance) (retention_alerts) > 0
        labels: {severity: warning}
        annotations:
          summary: The console reports {{ $labels.kind }}. Its overview names the cause and the way out.

      - alert: RetentionPolicyFailing
        expr: max without (instance) (retention_policy_failing) == 1
        labels: {severity: warning}
        annotations:
          summary: The last run of policy {{ $labels.policy }} failed or left rows behind.

      - alert: RetentionPolicyBehind
        # Suits a daily schedule. Lengthen the two days for a rarer one.
        expr: |
          max without (instance) (retention_policy_overdue_rows) > 0
          unless time() - max without (instance) (retention_policy_last_success_timestamp_seconds) < 2 * 86400
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} has {{ $value }} overdue rows and no recent success.

      - alert: RetentionCountsStale
        expr: time() - max without (instance) (retention_policy_counted_timestamp_seconds) > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: The rows of policy {{ $labels.policy }} have not been counted for six hours. Is the job store up?

      - alert: RetentionRunEndedBadly
        expr: max without (instance) (delta(retention_runs{kind!="cleanup", state=~"failed|incomplete"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A run of kind {{ $labels.kind }} ended as {{ $labels.state }} in the last hour.

      - alert: RetentionErasureNeedsAttention
        expr: max without (instance) (retention_erasures_needing_attention) > 0
        labels: {severity: warning}
        annotations:
          summary: An erasure needs attention ({{ $labels.why }}), so a person's data may remain. The overview names it.

      - alert: RetentionRequestAboutToExpire
        expr: min without (instance) (retention_request_next_expiry_timestamp_seconds) - time() < 4 * 3600
        labels: {severity: info}
        annotations:
          summary: A request expires within four hours unless someone decides it.

      - alert: RetentionChoreFailing
        expr: max without (instance) (retention_chore_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chore }} keeps failing. The worker's log says why."

      - alert: RetentionNotificationsStuck
        expr: max without (instance) (retention_notifications{state="waiting"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Notifications have waited for an hour. The Notifications page says why.

      - alert: RetentionTableNearBudget
        expr: max without (instance) (retention_table_bytes / retention_table_budget_bytes) >= 0.9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.table }} table takes 90% of its size budget, or more.
