"""The administrator's socket: status, reload and recording."""
