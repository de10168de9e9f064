apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  strategy: {type: Recreate} # a rolling update would run two versions on one database
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 40
      containers:
        - name: api
          image: warpcore
          command: [warpcore, serve, --host, 0.0.0.0, --port, "8000"]
          env:
            - {name: WARPCORE_SECRETS_DIR, value: /secrets}
            - {name: WARPCORE_THREADS, value: "2"}
          ports:
            - {containerPort: 8000}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          startupProbe: # each new pod compiles the kernels
            httpGet: {path: /healthz, port: 8000}
            periodSeconds: 5
            failureThreshold: 120
          # Not /readyz: without workers a replica still enrolls, erases and says what is wrong.
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8000}
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: scratch, mountPath: /data, subPath: data}
            - {name: scratch, mountPath: /kernels, subPath: kernels}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - name: secrets
          secret: {secretName: warpcore, defaultMode: 0440}
        - name: scratch # caches only; PostgreSQL holds the galleries
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: api}
  ports:
    - {port: 8000}
