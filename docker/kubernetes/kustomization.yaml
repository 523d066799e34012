# Replicas behind nginx. They need a PostgreSQL database and a Secret named natgrad: see docs/docker.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../nginx
  - replicas.yaml
  - replica-services.yaml
  - nginx.yaml
configMapGenerator:
  - name: natgrad-nginx-replicas
    files:
      - natgrad-replicas.conf
images:
  - name: natgrad
    # Where you pushed the image.
    newName: registry.example/natgrad
    newTag: 0.1.0
