"""Recording takes at the door, with an installer at the terminal."""
