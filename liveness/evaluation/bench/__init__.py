"""`liveness bench`: the product beside its peers on one core, and the daemon on two."""
