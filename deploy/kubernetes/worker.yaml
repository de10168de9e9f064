apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 4
  strategy: {type: Recreate} # a rolling update would run two versions on one database
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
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
        - name: worker
          image: warpcore
          command: [warpcore, worker, --concurrency, "2"]
          env:
            - {name: WARPCORE_SECRETS_DIR, value: /secrets}
          resources:
            requests: {cpu: "2", memory: 1Gi}
          readinessProbe:
            exec:
              command: [python, -m, warpcore_worker.presence]
            periodSeconds: 15
            timeoutSeconds: 10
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
