"""The error of whoever runs the service, as a refusal is the error of whoever calls it."""


class SetupError(Exception):
    """A setting, a file or a database cannot be used. The message gives the remedy."""
