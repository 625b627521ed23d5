"""The audit trail: its records, writing and reading it, and the snapshots beside it."""
