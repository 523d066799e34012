# A StatefulSet for its stable names, which nginx hashes onto. The state itself is in PostgreSQL.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: natgrad
spec:
  # replica-services.yaml and natgrad-replicas.conf list each one.
  replicas: 2
  serviceName: natgrad-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: natgrad
  template:
    metadata:
      labels:
        app.kubernetes.io/name: natgrad
    spec:
      # The Service named natgrad would otherwise set NATGRAD_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: natgrad
      containers:
        - name: natgrad
          image: natgrad
          ports:
            - name: http
              containerPort: 8000
          env:
            - name: NATGRAD_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: natgrad, key: database-url}
            - name: NATGRAD_TOKEN
              valueFrom:
                secretKeyRef: {name: natgrad, key: token}
            - name: NATGRAD_VIEWER_TOKEN
              valueFrom:
                secretKeyRef: {name: natgrad, key: viewer-token, optional: true}
          # A process uses about one core. A CPU limit would only add pauses to its streams.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          # Three minutes cover a compile, on a CPU that the shipped kernels do not suit.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /readyz: a restart does not mend the database.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: data, emptyDir: {}}
---
# Governs the StatefulSet, and lists the pods for whatever scrapes /metrics.
apiVersion: v1
kind: Service
metadata:
  name: natgrad-replicas
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: natgrad
  ports:
    - name: http
      port: 8000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: natgrad
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: natgrad
