version: 1
shell:
  hosts: [api.example.test, "*.example.org:8443"]
  ports: [5432]
