# It needs the secret `vinoteca`, as docs/cluster.md shows. Then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, worker.yaml]
images:
  - name: vinoteca
    newName: registry.example.com/vinoteca # Where you pushed the image.
    newTag: 0.2.0
