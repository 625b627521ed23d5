configuration:
  cameras:
    name: Cameras
    description: Each has a name, and a source such as rtsp://user:password@host/path or /dev/video0.
  frigate_names:
    name: Names from Frigate
    description: Show Frigate's name for a face only while it is live. Name the cameras as in Frigate.
  snapshots:
    name: Snapshots
    description: Keep one picture of each visit, and show it in Home Assistant.
  further_settings:
    name: Further settings
    description: More sections of service.toml, such as [view] or [api].
