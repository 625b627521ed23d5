"""The daemon: configuration, supervision, sockets and bridges."""
