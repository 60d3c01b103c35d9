apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: guestbookentries.guestbook.example.com
spec:
  group: guestbook.example.com
  scope: Namespaced
  names:
    kind: GuestbookEntry
    plural: guestbookentries
    singular: guestbookentry
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Message
          type: string
          jsonPath: .spec.message
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [message]
              properties:
                message:
                  type: string
                  maxLength: 280
