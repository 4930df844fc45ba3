# Measures collectives across nodes: one pod on each node, and one rank for each of its GPUs.
# For other numbers, change completions, parallelism, WORLD_SIZE, LOCAL_WORLD_SIZE and nvidia.com/gpu together.
#   kubectl create -f collectives.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: collectives-
  namespace: roofmark
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # No pod is tried again, and the others outlive one that dies, to name it and save what they have.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # RoCE needs the addresses of the node's own cards.
      hostNetwork: true
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists }
      containers:
        - name: roofmark
          image: registry.example.com/roofmark
          command: [start-ranks, roofmark, run]
          args:
            - collective
            - --rendezvous=/results/.rendezvous
            - --host=$(NODE_NAME)
            # Ranks wait three times as long for each other, while images are pulled.
            - --timeout=100s
            - --out=/results/jobs/$(ROOFMARK_JOB).json
          env:
            - { name: WORLD_SIZE, value: "32" }
            - { name: LOCAL_WORLD_SIZE, value: "8" }
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - name: ROOFMARK_JOB
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/job-name']" }
          resources:
            limits:
              # All of a node's, so that no two pods share one.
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
