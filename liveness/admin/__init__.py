"""Installing the service, checking an installation, and making keys."""
