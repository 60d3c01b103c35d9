# Two objects.
kind: CustomResourceDefinition
---
kind: CustomResourceDefinition
spec: "{{ not a template }}"
