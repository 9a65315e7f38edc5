# Two electrod replicas behind one service. docs/replicas.md has the steps.
apiVersion: v1
kind: Service
metadata:
  name: electrod
spec:
  type: LoadBalancer
  selector: {app: electrod}
  externalTrafficPolicy: Local # so that limits see the real client
  sessionAffinity: ClientIP # a wallet stays with one replica, and so with one view
  ports:
    - {name: tls, port: 50002, targetPort: tls}
---
# Names each replica, ready or not, for monitoring.
apiVersion: v1
kind: Service
metadata:
  name: electrod-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: electrod}
  ports:
    - {name: http, port: 50080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: electrod
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: electrod}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: electrod
spec:
  replicas: 2
  serviceName: electrod-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: electrod}
  template:
    metadata:
      labels: {app: electrod}
    spec:
      enableServiceLinks: false # they would be ELECTROD_ variables
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: electrod}
      initContainers:
        # Seeds a new replica if the snapshot volume holds one. Otherwise the replica syncs from the node.
        - name: restore
          image: &image electrod:0.2.0 # name your own registry
          command: [sh, -c, "[ -e /data/index ] || [ ! -e /snapshot/manifest.json ] || exec electrod restore /snapshot"]
          envFrom: &node
            - secretRef: {name: electrod-node}
          resources: &resources
            requests: {cpu: 500m, memory: 1280Mi}
            limits: {memory: 1280Mi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: snapshot, mountPath: /snapshot, readOnly: true}
      containers:
        - name: electrod
          image: *image
          envFrom: *node
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - name: ELECTROD_HTTP_ALLOWED_HOSTS
              value: >-
                $(POD).electrod-replicas
                $(POD).electrod-replicas.$(NAMESPACE)
                $(POD).electrod-replicas.$(NAMESPACE).svc
                $(POD).electrod-replicas.$(NAMESPACE).svc.cluster.local
                electrod-replicas
                electrod-replicas.$(NAMESPACE)
                electrod-replicas.$(NAMESPACE).svc
                electrod-replicas.$(NAMESPACE).svc.cluster.local
            - {name: ELECTROD_TLS_CERT_FILE, value: /tls/tls.crt}
            - {name: ELECTROD_TLS_KEY_FILE, value: /tls/tls.key}
            - {name: ELECTROD_LISTEN_DRAIN, value: 10s}
            - {name: ELECTROD_LOG_FORMAT, value: json}
          ports:
            - {name: tcp, containerPort: 50001}
            - {name: tls, containerPort: 50002}
            - {name: http, containerPort: 50080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          resources: *resources
          securityContext: *confined
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: electrod-tls, defaultMode: 0440}
        - name: snapshot
          emptyDir: {} # or: persistentVolumeClaim: {claimName: electrod-snapshot, readOnly: true}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 250Gi}
