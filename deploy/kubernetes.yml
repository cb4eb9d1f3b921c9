# Two replicas and a worker, on a PostgreSQL of your own. Push the image, set its name below, then:
#   kubectl create secret generic twinrank \
#     --from-literal=TWINRANK_ADMIN_KEY=... --from-literal=TWINRANK_DATABASE_URL=postgresql://...
#   kubectl create configmap twinrank-profiles --from-file=config/profiles
#   kubectl apply -f deploy/kubernetes.yml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: twinrank
spec:
  replicas: 2
  # Two versions must not share a store, so the old pods stop before the new ones start.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: twinrank}
  template:
    metadata:
      labels: {app: twinrank}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise fill the environment with TWINRANK_* names of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: twinrank
          image: registry.example.com/twinrank:0.1.0
          envFrom:
            - secretRef: {name: twinrank}
          env:
            - {name: TWINRANK_RUN_JOBS, value: "false"}
            - {name: TWINRANK_THREADS, value: "2"}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the Service has stopped sending requests
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: indexes, mountPath: /data}
            - {name: profiles, mountPath: /etc/twinrank/profiles, readOnly: true}
      volumes:
        - {name: indexes, emptyDir: {}}
        - {name: profiles, configMap: {name: twinrank-profiles}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: twinrank-worker
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: twinrank-worker}
  template:
    metadata:
      labels: {app: twinrank-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: worker
          image: registry.example.com/twinrank:0.1.0
          args: [worker]
          envFrom:
            - secretRef: {name: twinrank}
          env:
            - {name: TWINRANK_THREADS, value: "2"}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: indexes, mountPath: /data}
            - {name: profiles, mountPath: /etc/twinrank/profiles, readOnly: true}
      volumes:
        - {name: indexes, emptyDir: {}}
        - {name: profiles, configMap: {name: twinrank-profiles}}
---
apiVersion: v1
kind: Service
metadata:
  name: twinrank
spec:
  selector: {app: twinrank}
  ports:
    - {name: http, port: 80, targetPort: http}
