"""The drawn scene, and the demo that runs on it."""
