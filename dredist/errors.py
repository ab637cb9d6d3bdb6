"""The error that bad input raises, and the note that is no warning."""

from dredist.redaction import redact


class InputError(ValueError):
    """The input cannot be used. The message names the file, the column and the cure.

    Parameters
    ----------
    message : str
        What is wrong, and what to do about it. Credentials and card numbers in it are masked.

    Examples
    --------
    >>> import dredist
    >>> try:
    ...     dredist.shift({"a": [1, 2, 3]}, {"b": [1, 2, 3]})
    ... except dredist.InputError as error:
    ...     print(error)
    The tables have no columns in common: ...
    """

    def __init__(self, *message: object) -> None:
        super().__init__(*(redact(str(part)) for part in message))


class Remark(str):
    """A note that asks for no action and means no unexamined data. On a terminal, only ``inspect`` prints it."""
