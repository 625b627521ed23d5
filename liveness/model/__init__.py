"""Scoring with NumPy alone, the model file and the second opinion."""
