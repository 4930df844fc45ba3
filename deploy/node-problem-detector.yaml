# Sets each GPU node's condition AcceleratorProblem from `roofmark inspect --health-check`. It cordons nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-problem-detector
  namespace: roofmark
data:
  roofmark.json: |
    {
      "plugin": "custom",
      "pluginConfig": { "invoke_interval": "60s", "timeout": "30s", "max_output_length": 80, "concurrency": 1 },
      "source": "roofmark",
      "conditions": [
        { "type": "AcceleratorProblem", "reason": "NoFaultFound", "message": "roofmark found no fault" }
      ],
      "rules": [
        {
          "type": "permanent",
          "condition": "AcceleratorProblem",
          "reason": "InspectionFailed",
          "path": "/opt/roofmark/roofmark",
          "args": ["inspect", "--health-check"]
        }
      ]
    }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-problem-detector
  namespace: roofmark
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: roofmark-node-problem-detector
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-problem-detector" }
subjects:
  - { kind: ServiceAccount, name: node-problem-detector, namespace: roofmark }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-problem-detector
  namespace: roofmark
spec:
  selector:
    matchLabels: { app: node-problem-detector }
  template:
    metadata:
      labels: { app: node-problem-detector }
    spec:
      serviceAccountName: node-problem-detector
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - operator: Exists
      # Gives the driver to a pod that takes no GPU. Leave it out where that runtime is the default.
      runtimeClassName: nvidia
      initContainers:
        - name: roofmark
          image: registry.example.com/roofmark
          command: [cp, /usr/local/bin/roofmark, /opt/roofmark/roofmark]
          volumeMounts:
            - { name: plugin, mountPath: /opt/roofmark }
      containers:
        - name: node-problem-detector
          image: registry.k8s.io/node-problem-detector/node-problem-detector:v0.8.20
          command: [/node-problem-detector, --config.custom-plugin-monitor=/config/roofmark.json]
          env:
            - { name: ROOFMARK_ROOT, value: /host }
            - { name: NVIDIA_VISIBLE_DEVICES, value: all }
            - { name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility" }
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
          securityContext:
            # For the kernel's log and the PCIe settings.
            privileged: true
          volumeMounts:
            - { name: sys, mountPath: /host/sys, readOnly: true }
            - { name: proc, mountPath: /host/proc, readOnly: true }
            - { name: dev, mountPath: /host/dev, readOnly: true }
            - { name: log, mountPath: /host/var/log, readOnly: true }
            - { name: plugin, mountPath: /opt/roofmark, readOnly: true }
            - { name: config, mountPath: /config, readOnly: true }
      volumes:
        - { name: sys, hostPath: { path: /sys } }
        - { name: proc, hostPath: { path: /proc } }
        - { name: dev, hostPath: { path: /dev } }
        - { name: log, hostPath: { path: /var/log } }
        - { name: plugin, emptyDir: {} }
        - { name: config, configMap: { name: node-problem-detector } }
