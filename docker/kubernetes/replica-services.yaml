# A Service for each replica. Its address outlives the pod, so nginx needs to look it up only once.
apiVersion: v1
kind: Service
metadata:
  name: natgrad-0
spec:
  selector:
    statefulset.kubernetes.io/pod-name: natgrad-0
  ports:
    - name: http
      port: 8000
---
apiVersion: v1
kind: Service
metadata:
  name: natgrad-1
spec:
  selector:
    statefulset.kubernetes.io/pod-name: natgrad-1
  ports:
    - name: http
      port: 8000
