# Run with: promtool test rules alerts.test.yml
rule_files:
  - alerts.yml

tests:
  - name: a single loss fires, and clears
    interval: 1m
    input_series:
      - series: lockstorm_losses_total{job="orders"}
        values: 0x2 1x15
    alert_rule_test:
      - { alertname: LockLost, eval_time: 2m, exp_alerts: [] }
      - alertname: LockLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: { job: orders, severity: critical }
            exp_annotations:
              summary: A holder lost its lock while it was working.
              description: Its work may have overlapped another's. Look for a pause, a partition or a lease that is too short.
      - { alertname: LockLost, eval_time: 10m, exp_alerts: [] }

  - name: a primary without a replica fires until one is back
    interval: 1m
    input_series:
      - series: lockstorm_unreplicated_primaries{job="orders", instance="a"}
        values: 0x2 1x3 0x3
    alert_rule_test:
      - { alertname: LockUnreplicated, eval_time: 3m, exp_alerts: [] }
      - alertname: LockUnreplicated
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: orders, severity: warning }
            exp_annotations:
              summary: A primary has lost its replicas, and grants locks without one.
              description: A failover can now give a held lock to a second client. Bring a replica back.
      - { alertname: LockUnreplicated, eval_time: 8m, exp_alerts: [] }

  - name: only a renewal with little left is late
    interval: 1m
    input_series:
      - series: lockstorm_renewal_margin_seconds_bucket{job="orders", le="0.1024"}
        values: 0x5 1x5
      - series: lockstorm_renewal_margin_seconds_bucket{job="orders", le="+Inf"}
        values: 0+6x11
    alert_rule_test:
      - { alertname: LockRenewalsLate, eval_time: 5m, exp_alerts: [] }
      - alertname: LockRenewalsLate
        eval_time: 7m
        exp_alerts:
          - exp_labels: { job: orders, severity: warning }
            exp_annotations:
              summary: A lease was renewed with about a tenth of a second left, or less.
              description: A little more delay would lose the lock. Raise the ttl, or find what delays renewals.

  - name: lasting errors fire, and refusals do not
    interval: 1m
    input_series:
      - series: lockstorm_attempts_total{job="orders", outcome="error"}
        values: 0+10x15
      - series: lockstorm_attempts_total{job="orders", outcome="acquired"}
        values: 0+90x15
      - series: lockstorm_attempts_total{job="busy", outcome="error"}
        values: 0+1x15
      - series: lockstorm_attempts_total{job="busy", outcome="refused"}
        values: 0+99x15
    alert_rule_test:
      - { alertname: LockErrors, eval_time: 3m, exp_alerts: [] }
      - alertname: LockErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: orders, severity: critical }
            exp_annotations:
              summary: More than 5% of attempts end in an error.
              description: Check that Redis is reachable and accepts writes.

  - name: long waits fire, and an idle service does not
    interval: 1m
    input_series:
      - series: lockstorm_wait_seconds_bucket{job="orders", le="6.5536"}
        values: 0+95x20
      - series: lockstorm_wait_seconds_count{job="orders"}
        values: 0+100x20
      - series: lockstorm_wait_seconds_bucket{job="idle", le="6.5536"}
        values: 0x20
      - series: lockstorm_wait_seconds_count{job="idle"}
        values: 0x20
    alert_rule_test:
      - { alertname: LockWaitsLong, eval_time: 5m, exp_alerts: [] }
      - alertname: LockWaitsLong
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: orders, severity: warning }
            exp_annotations:
              summary: More than 1% of waits last over 6.5 seconds.
              description: Shorten the holds, lock narrower keys, or shed load with try_lock.

  - name: waiters are stuck only when no instance acquires
    interval: 1m
    input_series:
      - series: lockstorm_waiters{job="orders", instance="a"}
        values: 3x25
      - series: lockstorm_attempts_total{job="orders", instance="a", outcome="acquired"}
        values: 0x25
      - series: lockstorm_attempts_total{job="orders", instance="b", outcome="acquired"}
        values: 0+1x10 10x14
    alert_rule_test:
      - { alertname: LockStuck, eval_time: 12m, exp_alerts: [] }
      - alertname: LockStuck
        eval_time: 22m
        exp_alerts:
          - exp_labels: { job: orders, severity: critical }
            exp_annotations:
              summary: Callers keep waiting, and nobody gets a lock.
              description: A holder may hang while its watchdog renews, or a key may have no expiry.

  - name: a violation and a failed gate fire after the run has gone
    interval: 1m
    input_series:
      - series: lockstorm_violations_total{job="lockstorm", run="r", scenario="s", variant="v", invariant="mutual_exclusion", cause="holder_paused"}
        values: 0 1 stale
      - series: lockstorm_verdict{job="lockstorm", run="r", scenario="s", variant="v", verdict="fail"}
        values: 0 1 stale
      - series: lockstorm_verdict{job="lockstorm", run="r", scenario="s", variant="safe", verdict="pass"}
        values: 0 1 stale
    alert_rule_test:
      - { alertname: LockstormInvariantViolated, eval_time: 0m, exp_alerts: [] }
      - { alertname: LockstormGateFailed, eval_time: 0m, exp_alerts: [] }
      - alertname: LockstormInvariantViolated
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: lockstorm, run: r, scenario: s, variant: v, invariant: mutual_exclusion, cause: holder_paused, severity: warning }
            exp_annotations:
              summary: A run broke an invariant.
              description: Its gate may expect that. The run's report has the evidence.
      - alertname: LockstormGateFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: lockstorm, run: r, scenario: s, variant: v, severity: critical }
            exp_annotations:
              summary: A variant failed its gate, or regressed from its baseline.
              description: The reasons are in the run's result.json.
      - { alertname: LockstormGateFailed, eval_time: 10m, exp_alerts: [] }

  - name: an outlived lease fires once, whenever its series began or was not sampled
    interval: 1m
    input_series:
      - series: lockstorm_watch_violations_total{job="w", run="a", server="s", family="first", invariant="lease_kept", cause="lease_ran_out"}
        values: _x2 1x15 2x60
      - series: lockstorm_watch_violations_total{job="w", run="a", server="s", family="restarted", invariant="lease_kept", cause="lease_ran_out"}
        values: 0x29 1 stale
      - series: lockstorm_watch_violations_total{job="w", run="b", server="s", family="restarted", invariant="lease_kept", cause="lease_ran_out"}
        values: _x31 0x8 1x38
      - series: lockstorm_watch_violations_total{job="w", run="a", server="s", family="unsampled", invariant="lease_kept", cause="lease_ran_out"}
        values: 0x49 _x10 1x6 stale _x9 1x5
      - series: lockstorm_watch_violations_total{job="w", run="a", server="s", family="healthy", invariant="lease_kept", cause="lease_ran_out"}
        values: 0x80
    alert_rule_test:
      - { alertname: LockstormLeaseOutlived, eval_time: 1m, exp_alerts: [] }
      # The first sample is already 1.
      - alertname: LockstormLeaseOutlived
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: critical }
            exp_annotations: &outlived
              summary: A holder came back after its lock had ended.
              description: Its work may have overlapped another's. Look for a pause, or a ttl that is too short. The watch's report names the holder.
      - alertname: LockstormLeaseOutlived
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: critical }
            exp_annotations: *outlived
      - { alertname: LockstormLeaseOutlived, eval_time: 8m, exp_alerts: [] }
      - alertname: LockstormLeaseOutlived
        eval_time: 18m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: critical }
            exp_annotations: *outlived
      # The watch ends just after an event, and the next starts from zero.
      - alertname: LockstormLeaseOutlived
        eval_time: 33m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: restarted, severity: critical }
            exp_annotations: *outlived
      - { alertname: LockstormLeaseOutlived, eval_time: 37m, exp_alerts: [] }
      - alertname: LockstormLeaseOutlived
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: restarted, severity: critical }
            exp_annotations: *outlived
      # An event comes while samples are missed. The next time that they are, none does.
      - { alertname: LockstormLeaseOutlived, eval_time: 59m, exp_alerts: [] }
      - alertname: LockstormLeaseOutlived
        eval_time: 60m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: unsampled, severity: critical }
            exp_annotations: *outlived
      - { alertname: LockstormLeaseOutlived, eval_time: 78m, exp_alerts: [] }

  - name: a lock with no ttl fires once, whenever its series began or was not sampled
    interval: 1m
    input_series:
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="first", risk="no_ttl"}
        values: _x2 1x15 2x60
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="restarted", risk="no_ttl"}
        values: 0x29 1 stale
      - series: lockstorm_watch_risks_total{job="w", run="b", server="s", family="restarted", risk="no_ttl"}
        values: _x31 0x8 1x38
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="unsampled", risk="no_ttl"}
        values: 0x49 _x10 1x6 stale _x9 1x5
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="healthy", risk="no_ttl"}
        values: 0x80
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="healthy", risk="unchecked_release"}
        values: 0+1x80
    alert_rule_test:
      - { alertname: LockstormLockWithoutTtl, eval_time: 1m, exp_alerts: [] }
      # The first sample is already 1.
      - alertname: LockstormLockWithoutTtl
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: warning }
            exp_annotations: &no-ttl
              summary: A lock was held with no ttl.
              description: If its holder dies, nobody gets it again. Set the expiry in the command that takes the lock.
      - alertname: LockstormLockWithoutTtl
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: warning }
            exp_annotations: *no-ttl
      - { alertname: LockstormLockWithoutTtl, eval_time: 8m, exp_alerts: [] }
      - alertname: LockstormLockWithoutTtl
        eval_time: 18m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: warning }
            exp_annotations: *no-ttl
      # The watch ends just after an event, and the next starts from zero.
      - alertname: LockstormLockWithoutTtl
        eval_time: 33m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: restarted, severity: warning }
            exp_annotations: *no-ttl
      - { alertname: LockstormLockWithoutTtl, eval_time: 37m, exp_alerts: [] }
      - alertname: LockstormLockWithoutTtl
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: restarted, severity: warning }
            exp_annotations: *no-ttl
      # An event comes while samples are missed. The next time that they are, none does.
      - { alertname: LockstormLockWithoutTtl, eval_time: 59m, exp_alerts: [] }
      - alertname: LockstormLockWithoutTtl
        eval_time: 60m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: unsampled, severity: warning }
            exp_annotations: *no-ttl
      - { alertname: LockstormLockWithoutTtl, eval_time: 78m, exp_alerts: [] }

  - name: a hold near its ttl fires once, whenever its series began or was not sampled
    interval: 1m
    input_series:
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="first", risk="near_ttl"}
        values: _x2 1x15 2x60
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="restarted", risk="near_ttl"}
        values: 0x29 1 stale
      - series: lockstorm_watch_risks_total{job="w", run="b", server="s", family="restarted", risk="near_ttl"}
        values: _x31 0x8 1x38
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="unsampled", risk="near_ttl"}
        values: 0x49 _x10 1x6 stale _x9 1x5
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="healthy", risk="near_ttl"}
        values: 0x80
      - series: lockstorm_watch_risks_total{job="w", run="a", server="s", family="healthy", risk="unchecked_release"}
        values: 0+1x80
    alert_rule_test:
      - { alertname: LockstormHoldNearTtl, eval_time: 1m, exp_alerts: [] }
      # The first sample is already 1.
      - alertname: LockstormHoldNearTtl
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: warning }
            exp_annotations: &near-ttl
              summary: A hold had used over 80% of its lease when it was renewed or released.
              description: A little more delay would lose the lock. Raise the ttl, renew sooner, or shorten the work.
      - alertname: LockstormHoldNearTtl
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: warning }
            exp_annotations: *near-ttl
      - { alertname: LockstormHoldNearTtl, eval_time: 8m, exp_alerts: [] }
      - alertname: LockstormHoldNearTtl
        eval_time: 18m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: first, severity: warning }
            exp_annotations: *near-ttl
      # The watch ends just after an event, and the next starts from zero.
      - alertname: LockstormHoldNearTtl
        eval_time: 33m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: restarted, severity: warning }
            exp_annotations: *near-ttl
      - { alertname: LockstormHoldNearTtl, eval_time: 37m, exp_alerts: [] }
      - alertname: LockstormHoldNearTtl
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: restarted, severity: warning }
            exp_annotations: *near-ttl
      # An event comes while samples are missed. The next time that they are, none does.
      - { alertname: LockstormHoldNearTtl, eval_time: 59m, exp_alerts: [] }
      - alertname: LockstormHoldNearTtl
        eval_time: 60m
        exp_alerts:
          - exp_labels: { job: w, server: s, family: unsampled, severity: warning }
            exp_annotations: *near-ttl
      - { alertname: LockstormHoldNearTtl, eval_time: 78m, exp_alerts: [] }
