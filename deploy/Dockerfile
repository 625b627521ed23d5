# From the repository's root, on amd64 or arm64: docker build -f deploy/Dockerfile -t liveness .
# Debian's archive keeps one version of a package, so a pinned one would soon be gone.
# hadolint global ignore=DL3008
FROM debian:bookworm-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml setup.py README.md LICENSE /src/
COPY ext /src/ext
COPY liveness /src/liveness
COPY models /src/models
RUN python3 -m venv /opt/liveness \
    && /opt/liveness/bin/pip install --no-cache-dir /src \
    && /opt/liveness/bin/pip uninstall --yes pip setuptools

FROM base AS daemon
COPY --from=build /opt/liveness /opt/liveness
RUN groupadd --gid 10001 liveness \
    && useradd --no-log-init --uid 10001 --gid 10001 --groups video --home-dir /tmp liveness \
    && install -d -o liveness -g liveness -m 0700 /var/lib/liveness \
    && install -d -o liveness -g liveness -m 0750 /run/liveness
COPY liveness/admin/assets/service.toml /etc/liveness/service.toml
# The network is fetched at the first start, onto the same volume as the calibrations.
ENV PATH=/opt/liveness/bin:/usr/bin:/bin XDG_DATA_HOME=/var/lib/liveness/share LANG=C.UTF-8
VOLUME ["/var/lib/liveness", "/run/liveness"]
USER 10001:10001
HEALTHCHECK --interval=30s --timeout=15s --start-period=10m CMD ["liveness", "service", "status"]
ENTRYPOINT ["liveness"]
CMD ["run", "--config", "/etc/liveness/service.toml"]
