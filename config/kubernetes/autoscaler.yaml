# Requires KEDA, whose operator must trust the coordinator's CA. It provides one slot per queued or
# running run. Scaling on queue depth alone would stop busy runners whenever the queue is empty.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: runner
spec:
  scaleTargetRef: { name: runner }
  minReplicaCount: 0
  maxReplicaCount: 50
  pollingInterval: 10
  triggers:
    - type: metrics-api
      authenticationRef: { name: coordinator }
      metadata:
        url: https://coordinator.hushrun.svc:7443/metrics
        format: prometheus
        authMode: bearer
        valueLocation: hushrun_runs_unfinished
        # The number of slots per runner.
        targetValue: "2"
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: coordinator
spec:
  secretTargetRef:
    - { parameter: token, name: autoscaler, key: apiKey }
