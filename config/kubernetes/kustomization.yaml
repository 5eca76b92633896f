# kubectl apply -k config/kubernetes, once the secrets in docs/scaling.md exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hushrun
resources:
  - coordinator.yaml
  - runners.yaml
  - autoscaler.yaml
images:
  - name: hushrun
    newName: registry.example.com/hushrun
    newTag: 0.1.0
