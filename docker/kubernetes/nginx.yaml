# The way in. Every nginx hashes onto the same names, so they agree on where a learner lives.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: natgrad-nginx
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: natgrad-nginx
  template:
    metadata:
      labels:
        app.kubernetes.io/name: natgrad-nginx
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: nginx
          image: nginxinc/nginx-unprivileged:1.28-alpine
          ports:
            - name: http
              containerPort: 8080
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          # An HTTP probe would be passed on, and report on a replica instead.
          readinessProbe:
            tcpSocket: {port: http}
          livenessProbe:
            tcpSocket: {port: http}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: site, mountPath: /etc/nginx/conf.d}
            - {name: replicas, mountPath: /etc/nginx/natgrad-replicas.conf, subPath: natgrad-replicas.conf}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: site, configMap: {name: natgrad-nginx-site}}
        - {name: replicas, configMap: {name: natgrad-nginx-replicas}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: natgrad
spec:
  selector:
    app.kubernetes.io/name: natgrad-nginx
  ports:
    - name: http
      port: 8000
      targetPort: http
