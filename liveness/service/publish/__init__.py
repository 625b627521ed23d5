"""The ZeroMQ sockets that subscribers connect to."""
