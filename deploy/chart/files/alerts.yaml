# Prometheus alert rules for `lastcall agent`. docs/monitoring.md says what to do about each.
groups:
  - name: lastcall
    rules:
      - alert: LastcallNoLeader
        expr: max by (job, namespace) (lastcall_leader) == 0 or absent(lastcall_leader)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No lastcall agent is acting, so machines will go without a drain.

      - alert: LastcallCannotReadNotices
        expr: lastcall_notice_silence_seconds > 90
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} has not been able to read notices for {{ $value | humanizeDuration }}.'

      - alert: LastcallHeartbeatsFailing
        expr: increase(lastcall_heartbeat_failures_total[10m]) > 0 and increase(lastcall_heartbeats_total[10m]) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Heartbeats fail, so a lifecycle hook may run out in the middle of a drain.

      - alert: LastcallDrainBlocked
        expr: >-
          sum by (job, namespace, node, kind)
          (lastcall_blockers{kind=~"disruption-budget|admission|forbidden|api-server"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The drain of {{ $labels.node }} has been blocked for 15 minutes ({{ $labels.kind }}).'

      - alert: LastcallDeadlineNear
        # A spot notice starts with less time than this, and is over before the alert could fire.
        expr: lastcall_time_left_seconds > 0 and lastcall_time_left_seconds < 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.node }} is not drained, and goes in {{ $value | humanizeDuration }}.'

      - alert: LastcallLongHold
        expr: lastcall_oldest_hold_age_seconds > 4 * 3600
        labels: { severity: info }
        annotations:
          summary: 'An instance has been held for {{ $value | humanizeDuration }}.'

      - alert: LastcallLastResortUsed
        expr: increase(lastcall_last_resort_stops_total[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Pods were deleted past their disruption budgets because their machine was about to die.

      - alert: LastcallDrainUnfinished
        expr: increase(lastcall_drains_total{outcome="unfinished"}[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A drain ended with work still on the machine.

      - alert: LastcallStepFailing
        expr: increase(lastcall_step_failures_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The step "{{ $labels.step }}" of a termination has been failing for 5 minutes.'

      - alert: LastcallWebhookLost
        expr: increase(lastcall_webhook_posts_total{outcome="lost"}[30m]) > 0
        labels: { severity: info }
        annotations:
          summary: A report could not be delivered to the webhook.
