"""Refitting a model for one camera, anchored to the samples that the model carries."""
