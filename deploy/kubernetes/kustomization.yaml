apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: warpcore
resources: [api.yaml, worker.yaml, redis.yaml, postgres.yaml, network.yaml] # for a camera, add watch.yaml
images:
  - name: warpcore
    newName: registry.example.com/warpcore # where you pushed the image
    newTag: 0.1.0
