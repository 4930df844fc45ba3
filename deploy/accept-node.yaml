# Accepts one node, even a cordoned one. The Job completes on `pass` or `warn`, and otherwise fails.
#   sed s/NODE-TO-TEST/gpu-01/ accept-node.yaml | kubectl create -f -
apiVersion: batch/v1
kind: Job
metadata:
  generateName: accept-
  namespace: roofmark
spec:
  # A second try could hide a fault that comes and goes.
  backoffLimit: 0
  # A node that lacks a GPU never starts the pod.
  activeDeadlineSeconds: 1800
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # RoCE needs the addresses of the node's own cards.
      hostNetwork: true
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields:
                  - { key: metadata.name, operator: In, values: [NODE-TO-TEST] }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists }
        - { key: node.kubernetes.io/unschedulable, operator: Exists }
      containers:
        - name: roofmark
          image: registry.example.com/roofmark
          command: [roofmark, run]
          args:
            - --host=$(NODE_NAME)
            - --expect=8xh100-sxm
            - --expect-nics=8x400Gb/s
            - --out=/results/nodes/{host}.json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
          resources:
            limits:
              nvidia.com/gpu: 8
          securityContext:
            # For the kernel's log, the RDMA devices and locked memory.
            privileged: true
          volumeMounts:
            - { name: results, mountPath: /results }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: results }
        - name: shared-memory
          emptyDir: { medium: Memory }
