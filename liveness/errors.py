"""The one exception that users see."""


class LivenessError(Exception):
    """Bad input or surroundings. The text is one line that names the cause and holds no secret."""
