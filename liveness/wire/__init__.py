"""What `liveness.client` is built from. Only pyzmq and the standard library are imported here."""
