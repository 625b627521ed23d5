"""The daemon: a supervisor, its workers and its outputs."""
