# A Ray cluster whose workers can run hardpan. docs/fleets.md says what each setting is for.
#
# This has been checked against KubeRay's and Kubernetes's schemas. It has NOT been run on a cluster.
#
# Build the image yourself: Ray's own, with `pip install hardpan[ray]`, your tools, and your project in /srv/project.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hardpan
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams:
      # With no processor to offer, the head gets none of a pool's workers, and needs none of their settings.
      num-cpus: "0"
    template:
      spec:
        containers:
          - name: ray-head
            image: registry.example.com/hardpan-ray:0.1.0
            resources:
              limits: { cpu: "2", memory: 8Gi }
  workerGroupSpecs:
    - groupName: sandboxes
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          # The Pod gets a user namespace. Kubernetes allows an unmasked /proc only then.
          hostUsers: false
          automountServiceAccountToken: false
          securityContext:
            # These are the ids of the user in Ray's image.
            runAsUser: 1000
            runAsGroup: 100
            runAsNonRoot: true
            fsGroup: 100
          initContainers:
            # The image's own files are on an overlay already, so the project is copied to a volume.
            - name: copy-project
              image: registry.example.com/hardpan-ray:0.1.0
              command: [cp, -R, /srv/project, /work/project]
              volumeMounts:
                - { name: work, mountPath: /work }
          containers:
            - name: ray-worker
              image: registry.example.com/hardpan-ray:0.1.0
              resources:
                limits: { cpu: "8", memory: 16Gi }
              env:
                - { name: XDG_STATE_HOME, value: /state }
              securityContext:
                # The kernel lets a sandbox mount a /proc of its own only if the container's has nothing masked.
                procMount: Unmasked
                # The runtime's default profiles forbid new namespaces and mounts. A Localhost profile that
                # allows those is narrower, and has to be installed on each node.
                seccompProfile: { type: Unconfined }
                appArmorProfile: { type: Unconfined }
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: work, mountPath: /work }
                # A stage cannot be an overlay's upper layer on the container's own overlay.
                - { name: state, mountPath: /state }
            # The receipts go with the Pod, so this sends them on as they are written.
            - name: export-receipts
              image: registry.example.com/hardpan-ray:0.1.0
              command: [hardpan, receipts, export, --follow]
              resources:
                limits: { cpu: 200m, memory: 128Mi }
              env:
                - { name: XDG_STATE_HOME, value: /state }
                - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector:4318" }
              volumeMounts:
                - { name: state, mountPath: /state }
          volumes:
            - { name: work, emptyDir: {} }
            - { name: state, emptyDir: {} }
