"""Face liveness for door cameras. Door apps start at `liveness.client`."""
