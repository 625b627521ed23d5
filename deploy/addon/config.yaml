name: Liveness
version: "0.1.0"
slug: liveness
description: Tells a live face at a door camera from a photo or a screen
arch: [aarch64, amd64]
services: ["mqtt:need"]
video: true
tmpfs: true
ports:
  8765/tcp: null
  8766/tcp: null
ports_description:
  8765/tcp: The live view, if the further settings turn it on
  8766/tcp: The HTTP API, if the further settings turn it on
options:
  cameras:
    - name: door
      source: /dev/video0
  frigate_names: false
  snapshots: false
schema:
  cameras:
    - name: str
      source: password
      rotation: list(0|90|180|270)?
  frigate_names: bool
  snapshots: bool
  further_settings: str?
