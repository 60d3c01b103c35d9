{% set has_volumes = settings.secrets or settings.configMaps or settings.readOnlyRootFilesystem %}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ release.name }}
  namespace: {{ release.namespace }}
  labels: &labels
    app.kubernetes.io/name: {{ release.name }}
    app.kubernetes.io/instance: {{ release.name }}
spec:
  {% if settings.replicas is not none %}
  replicas: {{ settings.replicas }}
  {% endif %}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      {% if settings.serviceAccountName %}
      serviceAccountName: {{ settings.serviceAccountName }}
      {% else %}
      automountServiceAccountToken: false
      {% endif %}
      securityContext:
        runAsNonRoot: true
        {% if settings.runAsUser %}
        runAsUser: {{ settings.runAsUser }}
        {% endif %}
        seccompProfile: {type: RuntimeDefault}
      containers:
        {# A release's name may hold dots, and a container's may not. #}
        - name: {{ release.name | replace(".", "-") }}
          image: {{ settings.image }}
          imagePullPolicy: {{ settings.imagePullPolicy }}
          {% for key in ["command", "args", "readinessProbe", "livenessProbe", "startupProbe", "resources"] if settings[key] %}
          {{ key }}: {{ settings[key] }}
          {% endfor %}
          {% if settings.env %}
          env:
            {% for name, value in settings.env | items %}
            - name: {{ name }}
              value: {{ value }}
            {% endfor %}
          {% endif %}
          {% if settings.ports %}
          ports:
            {# Several ports of the Service may lead to one of the container. #}
            {% set listed = namespace(ports=[]) %}
            {% for port in settings.ports %}
            {% set target = port.targetPort or port.port %}
            {% if [target, port.protocol] not in listed.ports %}
            {% set listed.ports = listed.ports + [[target, port.protocol]] %}
            - name: {{ port.name or (port.protocol | lower) ~ "-" ~ port.port }}
              containerPort: {{ target }}
              protocol: {{ port.protocol }}
            {% endif %}
            {% endfor %}
          {% endif %}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: {{ settings.readOnlyRootFilesystem }}
            capabilities: {drop: [ALL]}
          {% if has_volumes %}
          volumeMounts:
            {% for secret in settings.secrets %}
            - name: secret-{{ loop.index0 }}
              mountPath: {{ secret.mountPath }}
              readOnly: true
            {% endfor %}
            {% for map in settings.configMaps %}
            - name: config-{{ loop.index0 }}
              mountPath: {{ map.mountPath }}
              readOnly: true
            {% endfor %}
            {% if settings.readOnlyRootFilesystem %}
            - name: tmp
              mountPath: /tmp
            {% endif %}
          {% endif %}
      {% if has_volumes %}
      volumes:
        {% for secret in settings.secrets %}
        - name: secret-{{ loop.index0 }}
          secret:
            secretName: {{ secret.name }}
            optional: {{ secret.optional }}
        {% endfor %}
        {% for map in settings.configMaps %}
        - name: config-{{ loop.index0 }}
          configMap:
            name: {{ map.name }}
            optional: {{ map.optional }}
        {% endfor %}
        {% if settings.readOnlyRootFilesystem %}
        - name: tmp
          emptyDir: {}
        {% endif %}
      {% endif %}
