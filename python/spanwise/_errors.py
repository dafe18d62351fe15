"""Failures, in the words that the command has for them."""


class Error(Exception):
    """Any failure of spanwise. `message` says what went wrong, and `advice` what to try, if there is any."""

    __module__ = "spanwise"

    def __init__(self, message: str, advice: str | None = None) -> None:
        super().__init__(message, advice)
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.message}\nhelp: {self.advice}" if self.advice else self.message


class UsageError(Error, ValueError):
    """The request is wrong, such as a name that the run does not have. The command would exit with 2."""

    __module__ = "spanwise"


class DataError(Error):
    """An input or output failed, such as a file that is missing or no profile. The command would exit with 3."""

    __module__ = "spanwise"
