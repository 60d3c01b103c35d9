{# What the pods of the Deployment and of the migration share. It ends inside the container, for them to add to. #}
{% set has_volumes = settings.secrets or settings.configMaps or settings.readOnlyRootFilesystem %}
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
      containers:
        {# A release's name may hold dots, and a container's may not. #}
        - name: {{ release.name | replace(".", "-") }}
          imagePullPolicy: {{ settings.imagePullPolicy }}
          {% include "_environment.yaml" %}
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
