# Hands natgrad.conf to ../kubernetes, since a kustomization reads no file outside its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: natgrad-nginx-site
    files:
      - natgrad.conf
