# Traefik's routes for the `replicas` profile: twinrank under /twinrank, on two replicas.
http:
  routers:
    twinrank:
      rule: PathPrefix(`/twinrank`)
      middlewares: [strip-prefix, retry]
      service: twinrank
  middlewares:
    strip-prefix:
      stripPrefix:
        prefixes: [/twinrank]
    retry:
      retry:
        attempts: 2
  services:
    twinrank:
      loadBalancer:
        servers:
          - url: http://replica-1:8000
          - url: http://replica-2:8000
        healthCheck:
          path: /readyz
          interval: 1s
          timeout: 3s
