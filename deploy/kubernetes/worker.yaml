apiVersion: apps/v1
kind: Deployment
metadata:
  name: vinoteca-worker
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: vinoteca
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 15 # It hands its jobs back, and does not finish them.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: vinoteca
          args: [worker, --heartbeat_file, /tmp/heartbeat]
          envFrom:
            - secretRef: {name: vinoteca}
          # Not for liveness: the heartbeat also stops while the database is away.
          readinessProbe:
            exec: {command: [sh, -c, "find /tmp/heartbeat -mmin -1 | grep -q ."]}
            periodSeconds: 10
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
