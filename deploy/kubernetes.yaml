# It needs Kubernetes 1.30 or later, and meets the Restricted level of the Pod Security Standards.
# Build the image from deploy/Dockerfile, and create the secret first:
#   kubectl create secret generic xpledger --from-literal=XPLEDGER_HTTP__TOKEN=...
apiVersion: v1
kind: ConfigMap
metadata: { name: xpledger }
data:
  xpledger.toml: |
    kafka.brokers = "kafka:9092"
    cassandra.nodes = ["cassandra:9042"]
    log.format = "json"

    [[source]]
    name = "eu"
    topics = ["eu.match-end"]
---
# Route and Apply. These pods are unready while Kafka or Cassandra is down, which holds back a rollout.
apiVersion: apps/v1
kind: Deployment
metadata: { name: xpledger }
spec:
  replicas: 2
  selector: { matchLabels: { app: xpledger } }
  template:
    metadata:
      labels: { app: xpledger }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      volumes: [{ name: config, configMap: { name: xpledger } }]
      initContainers:
        # `init` is safe to repeat and to run twice at once, so each upgrade migrates before it starts.
        - name: init
          image: xpledger:0.2.0
          args: [--config, /etc/xpledger/xpledger.toml, init]
          envFrom: [{ secretRef: { name: xpledger } }]
          volumeMounts: [{ name: config, mountPath: /etc/xpledger }]
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { cpu: "1", memory: 512Mi }
          securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
      containers:
        - name: xpledger
          image: xpledger:0.2.0
          args: [--config, /etc/xpledger/xpledger.toml, run]
          envFrom: [{ secretRef: { name: xpledger } }]
          volumeMounts: [{ name: config, mountPath: /etc/xpledger }]
          ports: [{ name: http, containerPort: 8080 }]
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
---
# Reads. These pods need only Cassandra, to start and to be ready, so they serve through a Kafka outage.
# On a first install they restart until `init` above has made the keyspace.
apiVersion: apps/v1
kind: Deployment
metadata: { name: xpledger-reads }
spec:
  replicas: 2
  selector: { matchLabels: { app: xpledger-reads } }
  template:
    metadata:
      labels: { app: xpledger-reads }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      volumes: [{ name: config, configMap: { name: xpledger } }]
      containers:
        - name: xpledger
          image: xpledger:0.2.0
          args: [--config, /etc/xpledger/xpledger.toml, run, --only, http]
          envFrom: [{ secretRef: { name: xpledger } }]
          volumeMounts: [{ name: config, mountPath: /etc/xpledger }]
          ports: [{ name: http, containerPort: 8080 }]
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          # The Service goes on sending requests for a moment after a pod is told to stop.
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { cpu: "2", memory: 512Mi }
          securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
---
apiVersion: v1
kind: Service
metadata: { name: xpledger }
spec:
  selector: { app: xpledger-reads }
  ports: [{ port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: xpledger }
spec:
  maxUnavailable: 1
  # Pods are unready while a server is down, which must not stop a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: { matchLabels: { app: xpledger } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: xpledger-reads }
spec:
  maxUnavailable: 1
  # Pods are unready while a server is down, which must not stop a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: { matchLabels: { app: xpledger-reads } }
