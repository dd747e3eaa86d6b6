"""Errors, named by the response that they need."""


class UserError(Exception):
    """A mistake in arguments, settings or a file. Printed as one message; exit status 2."""


class FatalError(Exception):
    """The worker cannot go on until an operator acts. Printed as one message; exit status 1."""


class UnusableState(FatalError):
    """Saved state is damaged or from a newer release. Nothing is overwritten."""


class Unavailable(Exception):
    """A broker or registry did not answer. Nothing was lost; the worker tries again."""
