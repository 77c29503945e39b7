# For `promtool test rules`: made-up series, and the alerts that they must raise.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5m

tests:
  - name: a silent worker is one alert, however many web processes report it
    interval: 5m
    input_series:
      - {series: 'retention_worker_heartbeat_timestamp_seconds{instance="a"}', values: 0+300x4 1200x4}
      - {series: 'retention_worker_heartbeat_timestamp_seconds{instance="b"}', values: 0+300x4 1200x4}
    alert_rule_test:
      - {eval_time: 20m, alertname: RetentionWorkerSilent}
      - eval_time: 30m
        alertname: RetentionWorkerSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No worker has run for five minutes, so nothing is deleted and nobody is notified.

  - name: overdue rows raise an alert only where no run has succeeded lately
    interval: 5m
    input_series:
      - {series: 'retention_policy_overdue_rows{policy="1"}', values: 40x300}
      - {series: 'retention_policy_overdue_rows{policy="2"}', values: 40x300}
      - {series: 'retention_policy_last_success_timestamp_seconds{policy="2"}', values: 0x300}
    alert_rule_test:
      - {eval_time: 23h, alertname: RetentionPolicyBehind}
      - eval_time: 25h
        alertname: RetentionPolicyBehind
        exp_alerts:
          - exp_labels: {severity: warning, policy: "1"}
            exp_annotations: {summary: Policy 1 has 40 overdue rows and no recent success.}

  - name: a failed purge raises an alert for an hour
    interval: 5m
    input_series:
      - {series: 'retention_runs{kind="purge", state="failed"}', values: 0 0 1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: RetentionRunEndedBadly
        exp_alerts:
          - exp_labels: {severity: warning, kind: purge, state: failed}
            exp_annotations: {summary: A run of kind purge ended as failed in the last hour.}
      - {eval_time: 90m, alertname: RetentionRunEndedBadly}

  - name: a problem on the overview is one alert, for as long as it stands
    interval: 5m
    input_series:
      - {series: 'retention_alerts{instance="a", kind="clocks_disagree"}', values: 0 1 1 0}
      - {series: 'retention_alerts{instance="b", kind="clocks_disagree"}', values: 0 1 1 0}
      - {series: 'retention_alerts{instance="a", kind="clock_unreadable"}', values: 0x3}
    alert_rule_test:
      - eval_time: 5m
        alertname: RetentionAlertStanding
        exp_alerts:
          - exp_labels: {severity: warning, kind: clocks_disagree}
            exp_annotations:
              summary: The console reports clocks_disagree. Its overview names the cause and the way out.
      - {eval_time: 15m, alertname: RetentionAlertStanding}
