# liveness beside Frigate and mosquitto. docs/containers.md has the steps.
name: door

services:
  liveness:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    depends_on: [mosquitto]
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      LIVENESS_MQTT_PASSWORD: ${MQTT_PASSWORD:?set MQTT_PASSWORD in deploy/.env}
    tmpfs: [/tmp]
    volumes:
      - ./service.toml:/etc/liveness/service.toml:ro
      - state:/var/lib/liveness
      - sockets:/run/liveness
    # For a USB camera, with the number of the host's group `video`:
    # devices: [/dev/video0]
    # group_add: ["44"]

  frigate:
    image: ghcr.io/blakeblackshear/frigate:stable
    restart: unless-stopped
    depends_on: [mosquitto]
    shm_size: 256mb
    environment:
      FRIGATE_MQTT_PASSWORD: ${MQTT_PASSWORD:?set MQTT_PASSWORD in deploy/.env}
    tmpfs: [/tmp/cache]
    volumes:
      - ./frigate:/config
      - recordings:/media/frigate
    ports: ["8971:8971"]

  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set MQTT_PASSWORD in deploy/.env}
    command:
      - sh
      - -ec
      - |
        umask 077
        printf 'door:%s\n' "$$MQTT_PASSWORD" > /tmp/logins
        mosquitto_passwd -U /tmp/logins
        chown mosquitto:mosquitto /tmp/logins
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    tmpfs: [/tmp]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data
    ports: ["1883:1883"]

volumes:
  state:
  sockets:
  recordings:
  broker:
