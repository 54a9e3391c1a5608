groups:
  # For runs of the harness, and for services that use lockstorm-lock, which have no run, scenario
  # or variant. Fit the limits on waits and margins to your own holds and ttl.
  - name: lock
    rules:
      - alert: LockLost
        expr: sum by (job, run, scenario, variant) (increase(lockstorm_losses_total[5m])) > 0
        labels:
          severity: critical
        annotations:
          summary: A holder lost its lock while it was working.
          description: Its work may have overlapped another's. Look for a pause, a partition or a lease that is too short.

      - alert: LockRenewalsLate
        expr: sum by (job, run, scenario, variant) (increase(lockstorm_renewal_margin_seconds_bucket{le="0.1024"}[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A lease was renewed with about a tenth of a second left, or less.
          description: A little more delay would lose the lock. Raise the ttl, or find what delays renewals.

      - alert: LockErrors
        expr: |
          sum by (job, run, scenario, variant) (rate(lockstorm_attempts_total{outcome="error"}[5m]))
            / sum by (job, run, scenario, variant) (rate(lockstorm_attempts_total{outcome!="cancelled"}[5m]))
            > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: More than 5% of attempts end in an error.
          description: Check that Redis is reachable and accepts writes.

      - alert: LockWaitsLong
        # The limit is a bucket's bound, so no interpolation can raise it falsely.
        expr: |
          sum by (job, run, scenario, variant) (rate(lockstorm_wait_seconds_bucket{le="6.5536"}[5m]))
            / sum by (job, run, scenario, variant) (rate(lockstorm_wait_seconds_count[5m]))
            < 0.99
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: More than 1% of waits last over 6.5 seconds.
          description: Shorten the holds, lock narrower keys, or shed load with try_lock.

      - alert: LockStuck
        expr: |
          sum by (job, run, scenario, variant) (lockstorm_waiters) > 0
            and sum by (job, run, scenario, variant) (increase(lockstorm_attempts_total{outcome="acquired"}[5m])) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Callers keep waiting, and nobody gets a lock.
          description: A holder may hang while its watchdog renews, or a key may have no expiry.

      - alert: LockUnreplicated
        expr: max by (job) (lockstorm_unreplicated_primaries) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A primary has lost its replicas, and grants locks without one.
          description: A failover can now give a held lock to a second client. Bring a replica back.

  - name: harness
    rules:
      - alert: LockstormInvariantViolated
        # Not increase(): each run has series of its own, and its first sample may already be above zero.
        expr: sum by (job, run, scenario, variant, invariant, cause) (last_over_time(lockstorm_violations_total[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A run broke an invariant.
          description: Its gate may expect that. The run's report has the evidence.

      - alert: LockstormGateFailed
        expr: max by (job, run, scenario, variant) (last_over_time(lockstorm_verdict{verdict="fail"}[5m])) == 1
        labels:
          severity: critical
        annotations:
          summary: A variant failed its gate, or regressed from its baseline.
          description: The reasons are in the run's result.json.

  # For `lockstorm watch`. Each rule takes what a counter gained in 5 minutes. Not increase(): a
  # family's series appear with its first lock, so the first sample may already hold an event.
  # The earlier value is looked for over an hour, so that missed samples do not make old events new.
  - name: watch
    rules:
      - alert: LockstormLeaseOutlived
        expr: |
          sum by (job, server, family) (
            last_over_time(lockstorm_watch_violations_total{invariant="lease_kept"}[5m]) - (
              last_over_time(lockstorm_watch_violations_total{invariant="lease_kept"}[1h] offset 5m)
                or 0 * last_over_time(lockstorm_watch_violations_total{invariant="lease_kept"}[5m])
            )
          ) > 0
        labels:
          severity: critical
        annotations:
          summary: A holder came back after its lock had ended.
          description: Its work may have overlapped another's. Look for a pause, or a ttl that is too short. The watch's report names the holder.

      - alert: LockstormLockWithoutTtl
        expr: |
          sum by (job, server, family) (
            last_over_time(lockstorm_watch_risks_total{risk="no_ttl"}[5m]) - (
              last_over_time(lockstorm_watch_risks_total{risk="no_ttl"}[1h] offset 5m)
                or 0 * last_over_time(lockstorm_watch_risks_total{risk="no_ttl"}[5m])
            )
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: A lock was held with no ttl.
          description: If its holder dies, nobody gets it again. Set the expiry in the command that takes the lock.

      - alert: LockstormHoldNearTtl
        # Not hold times against the ttl: under a watchdog, a healthy hold lasts many leases.
        expr: |
          sum by (job, server, family) (
            last_over_time(lockstorm_watch_risks_total{risk="near_ttl"}[5m]) - (
              last_over_time(lockstorm_watch_risks_total{risk="near_ttl"}[1h] offset 5m)
                or 0 * last_over_time(lockstorm_watch_risks_total{risk="near_ttl"}[5m])
            )
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: A hold had used over 80% of its lease when it was renewed or released.
          description: A little more delay would lose the lock. Raise the ttl, renew sooner, or shorten the work.
