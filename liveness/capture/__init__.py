"""Frames from cameras, streams, recordings and the simulated scene."""
