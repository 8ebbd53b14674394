"""The package's one exception."""


class Error(ValueError):
    """Bad input. Its text shows the cause, the place and the remedy.

    Attributes:
        message: The cause alone.
        help: What to do about it, or None.
        file, line, column: Where it starts, counted from 1. They are None if it does not lie in a file.
    """

    file: str | None
    line: int | None
    column: int | None

    def __init__(
        self, text: str, message: str | None = None, help: str | None = None, place: tuple[str, int, int] | None = None
    ) -> None:
        super().__init__(text)
        self.message = message or text
        self.help = help
        self.file, self.line, self.column = place or (None, None, None)
