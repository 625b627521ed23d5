"""The HTTP API: verdicts, visits, health, and posted pictures and clips."""
