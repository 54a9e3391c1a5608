# One scenario's load from three pods. check.yaml gives the verdict, and docs/shards.md has the steps.
# It needs Kubernetes 1.29 or later, and the secret `lockstorm-redis` with the key `url`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lockstorm-scenario
data:
  fleet.toml: |
    duration = "30s"

    [load]
    workers = 6 # over all shards
    clients = 4
    keys = 8
    hold = "50ms"

    [gate]
    thresholds = ["error_ratio <= 0"]
---
# Every shard saves its folder here, and the check reads them all.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lockstorm-runs
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: lockstorm-shards
spec:
  completionMode: Indexed
  # These two and SHARDS must be equal: the shards start together.
  completions: 3
  parallelism: 3
  # A pod cannot rejoin a run, and one that fails must not end the others.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lockstorm
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lockstorm
      containers:
        - name: shard
          # Build harness/Dockerfile, push it, and put its name here.
          image: lockstorm:0.2.0
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          args:
            - run
            - /scenario/fleet.toml
            - --shard=$(JOB_COMPLETION_INDEX)/$(SHARDS)
            - --run-id=$(RUN_ID)
            - --shard-wait=10m
            - --out=/runs/$(RUN_ID)/shard-$(JOB_COMPLETION_INDEX)
          env:
            - name: SHARDS
              value: "3"
            - name: RUN_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - name: LOCKSTORM_REDIS_URL
              valueFrom:
                secretKeyRef:
                  name: lockstorm-redis
                  key: url
          # No CPU limit: throttling would show in the figures as waits.
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
          volumeMounts:
            - name: scenario
              mountPath: /scenario
            - name: runs
              mountPath: /runs
      volumes:
        - name: scenario
          configMap:
            name: lockstorm-scenario
        - name: runs
          persistentVolumeClaim:
            claimName: lockstorm-runs
