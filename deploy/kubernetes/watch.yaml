# Watches one camera. For another, copy this file and replace "door".
apiVersion: apps/v1
kind: Deployment
metadata:
  name: watch-door
spec:
  replicas: 1 # a second one would log each visit again
  strategy: {type: Recreate} # a rolling update would run two versions on one database
  selector:
    matchLabels: {app: watch, camera: door}
  template:
    metadata:
      labels: {app: watch, camera: door}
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
        - name: watch
          image: warpcore
          command: [warpcore, watch, staff, --quiet, --camera, door]
          env:
            - {name: WARPCORE_SECRETS_DIR, value: /secrets}
            - name: WARPCORE_CAMERA_URL
              valueFrom:
                secretKeyRef: {name: cameras, key: door}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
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
