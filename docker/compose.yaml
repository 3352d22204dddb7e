# The node beside an Orthanc that routes chest CT to it:
#   PASSWORD=... docker compose up --build
# A receiver and workers that share PostgreSQL, in place of the single node:
#   PASSWORD=... docker compose --profile cluster up --build --scale node=0
# Orthanc is at http://localhost:8042 (user admin) and the node at http://localhost:8080, or 8081 for the cluster.
name: emphysema-node

x-environment: &environment
  EMPHYSEMA_PEERS: '[{"ae_title": "ORTHANC", "host": "orthanc", "port": 4242}]'
  EMPHYSEMA_WEB__PASSWORD: &password ${PASSWORD:?choose a password of 8 or more letters and digits}

x-node: &node
  build: { context: .., dockerfile: docker/Dockerfile }
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-member: &member
  <<: *node
  profiles: [cluster]
  volumes: ["cluster:/data"]
  environment:
    <<: *environment
    EMPHYSEMA_NODE__DATABASE_URL: postgresql://emphysema@database/emphysema
    PGPASSWORD: *password
  depends_on:
    database: { condition: service_healthy }

services:
  orthanc:
    build: { context: .., dockerfile: docker/Dockerfile.orthanc }
    environment: { PASSWORD: *password }
    ports: ["127.0.0.1:8042:8042", "127.0.0.1:4242:4242"]
    volumes: ["orthanc:/var/lib/orthanc"]
    cap_drop: [ALL]
    restart: unless-stopped

  node:
    <<: *node
    environment: *environment
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:11112:11112"]
    volumes: ["node:/data"]

  receiver:
    <<: *member
    command: [serve, --role, receiver]
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:11113:11112"]
    networks:
      default: { aliases: [node] }

  worker:
    <<: *member
    command: [serve, --role, worker]
    deploy: { replicas: 2 }

  database:
    image: postgres:15
    profiles: [cluster]
    environment: { POSTGRES_USER: emphysema, POSTGRES_PASSWORD: *password }
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, emphysema]
      interval: 3s
    restart: unless-stopped

volumes: { orthanc: {}, node: {}, cluster: {}, database: {} }
