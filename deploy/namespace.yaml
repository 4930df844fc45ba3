# What the other manifests need: a namespace that allows privileged pods, and a folder that all nodes share.
apiVersion: v1
kind: Namespace
metadata:
  name: roofmark
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: results
  namespace: roofmark
spec:
  # Add a storageClassName if the default class cannot be shared.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
