apiVersion: apps/v1
kind: Deployment
metadata:
  name: vinoteca-server
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  progressDeadlineSeconds: 1800
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: vinoteca
      app.kubernetes.io/component: server
  template:
    metadata:
      labels: *labels
    spec:
      # The Service's own variables would begin with VINOTECA_ too.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause below, 10 s for running requests, and some to spare.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: server
          image: vinoteca
          args: [serve, --no_worker, --strict_readiness]
          envFrom:
            - secretRef: {name: vinoteca}
          ports:
            - {name: http, containerPort: 8000}
          # A new pod takes no traffic, and no old one goes, until it serves every enabled model.
          startupProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          # Not /ready: pods share one registry, so a single bad upload would take them all out.
          readinessProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Traffic still arrives for a moment after a pod is told to go.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi} # The budget for models is three quarters of this.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}} # Copies from S3, and the compile cache.
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: vinoteca
spec:
  selector:
    app.kubernetes.io/name: vinoteca
    app.kubernetes.io/component: server
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vinoteca-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: vinoteca
      app.kubernetes.io/component: server
