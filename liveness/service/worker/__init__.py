"""The process that takes one camera from capture to scores."""
