# Inspects every GPU node beside its jobs, and saves a record for `roofmark fleet` every 5 minutes.
# A pod is not ready while its node fails.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: inspect
  namespace: roofmark
spec:
  selector:
    matchLabels: { app: inspect }
  updateStrategy:
    # A pod that is not ready must not hold up an update.
    rollingUpdate: { maxUnavailable: 100% }
  template:
    metadata:
      labels: { app: inspect }
    spec:
      automountServiceAccountToken: false
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - operator: Exists
      # Gives the driver to a pod that takes no GPU. Leave it out where that runtime is the default.
      runtimeClassName: nvidia
      containers:
        - name: roofmark
          image: registry.example.com/roofmark
          command: [bash, -c]
          args:
            - |
              trap exit TERM
              while true; do
                roofmark inspect --host "$NODE_NAME" --out '/results/inspections/{host}.json'
                sleep 300 &
                wait $! || exit
              done
          readinessProbe:
            exec:
              command: [roofmark, inspect, --health-check]
            periodSeconds: 60
            timeoutSeconds: 30
            failureThreshold: 1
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
            - { name: results, mountPath: /results }
      volumes:
        - { name: sys, hostPath: { path: /sys } }
        - { name: proc, hostPath: { path: /proc } }
        - { name: dev, hostPath: { path: /dev } }
        - { name: log, hostPath: { path: /var/log } }
        - { name: results, persistentVolumeClaim: { claimName: results } }
