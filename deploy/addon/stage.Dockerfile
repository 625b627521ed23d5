
# The Home Assistant add-on: `pack` appends this stage to deploy/Dockerfile.
FROM daemon AS addon
COPY start.py /opt/start.py
ENV XDG_DATA_HOME=/data/liveness/share
# Only root can read the add-on's options. start.py becomes the user liveness once it has.
# hadolint ignore=DL3002
USER 0
ENTRYPOINT ["python", "/opt/start.py"]
CMD []
