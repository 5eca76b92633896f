# The autoscaler sets the number of replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner
spec:
  selector:
    matchLabels: { app: hushrun-runner }
  template:
    metadata:
      labels: { app: hushrun-runner }
    spec:
      # SIGTERM drains a runner, so this must be at least the duration of the longest run.
      terminationGracePeriodSeconds: 900
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        # Chromium's sandbox needs a profile that allows user namespaces: see docs/install.md.
        seccompProfile: { type: Localhost, localhostProfile: chromium.json }
      containers:
        - name: runner
          image: hushrun
          args: [agent]
          env:
            - { name: HUSHRUN_COORDINATOR, value: "https://coordinator.hushrun.svc:7443" }
            - { name: HUSHRUN_SLOTS, value: "2" }
            - name: HUSHRUN_JOIN_TOKEN
              valueFrom:
                secretKeyRef: { name: runner, key: joinToken }
          # The health port is on loopback, where the kubelet cannot reach it.
          readinessProbe:
            exec:
              command:
                - node
                - -e
                - 'fetch("http://127.0.0.1:7401/readyz").then(({ ok }) => process.exit(ok ? 0 : 1))'
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /data }
            - { name: shm, mountPath: /dev/shm }
      volumes:
        - name: state
          emptyDir: {}
        - name: shm
          emptyDir: { medium: Memory, sizeLimit: 1Gi }
