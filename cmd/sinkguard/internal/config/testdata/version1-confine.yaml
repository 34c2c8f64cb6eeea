version: 1
proxy:
  confine: {read: [~/notes], write: [/srv/data], hosts: [api.example.test], ports: [5432]}
servers:
  files:
    proxy:
      confine: {read: [~/docs], write: [~/out], hosts: ["*.example.org:8443"], ports: [6379]}
