"""What every reader raises."""


class ReadError(ValueError):
    """Something that cannot be read. The caller knows the file, the row and the field."""

    def __init__(self, message: str, hint: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.line = line
