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
