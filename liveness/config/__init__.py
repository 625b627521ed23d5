"""service.toml: its schema and its errors. It imports nothing that it configures."""
