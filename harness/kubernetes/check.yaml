# Merges what the Job of shards.yaml has saved. It succeeds only if the verdict is a pass.
apiVersion: batch/v1
kind: Job
metadata:
  name: lockstorm-check
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: check
          image: lockstorm:0.2.0
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          args:
            - check
            - /runs/$(RUN_ID)
            - --out=/runs/$(RUN_ID)/merged
          env:
            - name: RUN_ID
              value: the-uid-of-the-job-lockstorm-shards
          volumeMounts:
            - name: runs
              mountPath: /runs
      volumes:
        - name: runs
          persistentVolumeClaim:
            claimName: lockstorm-runs
