apiVersion: apps/v1
kind: Deployment
metadata:
  name: coordinator
spec:
  replicas: 3
  selector:
    matchLabels: { app: hushrun-coordinator }
  template:
    metadata:
      labels: { app: hushrun-coordinator }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      # Each replica starts from its own copy of the data directory.
      initContainers:
        - name: copy-data
          image: hushrun
          command: [sh, -c, install -m 600 /identity/* /data/]
          volumeMounts:
            - { name: identity, mountPath: /identity, readOnly: true }
            - { name: data, mountPath: /data }
      containers:
        - name: coordinator
          image: hushrun
          args: [coordinator]
          env:
            - { name: HUSHRUN_HOST, value: 0.0.0.0 }
            - { name: HUSHRUN_PUBLIC_URL, value: "https://qa.example.com:7443" }
            - { name: HUSHRUN_TLS_NAME, value: coordinator.hushrun.svc }
            # Every pod enrols as a new runner, so delete offline runners early.
            - { name: HUSHRUN_KEEP_RUNNERS, value: 1d }
          envFrom:
            - secretRef: { name: storage }
          ports:
            - { name: https, containerPort: 7443 }
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: identity
          secret: { secretName: identity, defaultMode: 288 } # 0440
        - name: data
          emptyDir: { medium: Memory, sizeLimit: 16Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: { app: hushrun-coordinator }
  ports:
    - { name: https, port: 7443, targetPort: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coordinator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: hushrun-coordinator }
