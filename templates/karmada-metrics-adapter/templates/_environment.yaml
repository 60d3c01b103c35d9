{# A container's variables. The plain ones come last, so that they can refer to all others as $(NAME). #}
          {% if own_variables is defined or secret_keys or settings.env %}
          env:
            {% for variable in own_variables | default([]) %}
            - {{ variable }}
            {% endfor %}
            {% for key in secret_keys %}
            {% if key in settings.env %}{{ fail("the variable " ~ key ~ " is both in `env` and among the secret ones") }}{% endif %}
            - name: {{ key }}
              valueFrom:
                secretKeyRef:
                  name: {{ secret_name }}
                  key: {{ key }}
            {% endfor %}
            {% for key, source in settings.env | items if source is mapping %}
            - name: {{ key }}
              valueFrom:
                {% for kind, reference in source | items if reference %}
                {{ kind }}: {{ reference }}
                {% endfor %}
            {% endfor %}
            {% for key, value in settings.env | items if value is string %}
            - name: {{ key }}
              value: {{ value }}
            {% endfor %}
          {% endif %}
          {% if settings.envFrom %}
          envFrom:
            {% for source in settings.envFrom %}
            -
              {% for key, value in source | items if value %}
              {{ key }}: {{ value }}
              {% endfor %}
            {% endfor %}
          {% endif %}
