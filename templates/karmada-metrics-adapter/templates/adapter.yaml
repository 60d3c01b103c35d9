{% from "_names.yaml" import prefix, name, labels, secret_keys %}
{% set secret_name = name ~ "-env" %}
{% set own_variables = [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"} } }] %}
{% set config_folder = "/etc/karmada/config" %}
{% set pki_folder = "/etc/karmada/pki" %}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
  {% if secret_keys %}
  annotations: {deployer/restart-on-config-change: "true"}
  {% endif %}
spec:
  {% if not settings.autoscaler %}
  replicas: {{ settings.replicas }}
  {% endif %}
  selector:
    matchLabels: {{ labels }}
  template:
    metadata:
      labels: {{ labels }}
    spec:
      # The adapter talks to Karmada's API server only, never to the cluster that it runs in.
      automountServiceAccountToken: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: kubeconfig
          secret:
            secretName: {{ settings.kubeconfigSecret or prefix ~ "-metrics-adapter-config" }}
        - name: certs
          secret:
            secretName: {{ settings.certsSecret or prefix ~ "-cert" }}
      containers:
        - name: karmada-metrics-adapter
          image: {{ settings.image }}
          imagePullPolicy: {{ settings.imagePullPolicy }}
          command:
            - /bin/karmada-metrics-adapter
            # Karmada's API server both holds the data and vouches for callers.
            {% for flag in ["kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"] %}
            - --{{ flag }}={{ config_folder }}/karmada.config
            {% endfor %}
            - --bind-address=$(POD_IP)
            - --secure-port=443
            - --metrics-bind-address=$(POD_IP):8080
            - --tls-min-version=VersionTLS13
            - --tls-cert-file={{ pki_folder }}/karmada.crt
            - --tls-private-key-file={{ pki_folder }}/karmada.key
            - --client-ca-file={{ pki_folder }}/ca.crt
            # The audit log goes to standard output, so there are no files to rotate.
            - --audit-log-path=-
            - --audit-log-maxage=0
            - --audit-log-maxbackup=0
          {% include "_environment.yaml" %}
          ports:
            - {name: https, containerPort: 443, protocol: TCP}
            - {name: metrics, containerPort: 8080, protocol: TCP}
          volumeMounts:
            - name: kubeconfig
              mountPath: {{ config_folder }}
              readOnly: true
            - name: certs
              mountPath: {{ pki_folder }}
              readOnly: true
          {% for probe, path, seconds in [("readinessProbe", "/readyz", 3), ("livenessProbe", "/healthz", 10)] %}
          {{ probe }}:
            httpGet:
              scheme: HTTPS
              port: 443
              path: {{ path }}
            initialDelaySeconds: {{ seconds }}
            periodSeconds: {{ seconds }}
            timeoutSeconds: 15
          {% endfor %}
          resources:
            requests: {cpu: 100m}
          securityContext:
            allowPrivilegeEscalation: false
---
apiVersion: v1
kind: Service
metadata:
  name: {{ name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
spec:
  selector: {{ labels }}
  ports:
    - {name: https, port: 443, targetPort: 443, protocol: TCP}
{% if secret_keys %}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ secret_name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
stringData: {{ settings.secretEnv }}
{% endif %}
