"""Datasets, fitting, calibration, metrics and reports."""
