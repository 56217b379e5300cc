"""Plain text for people: counts with their nouns, and users' text made safe to show."""


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def printable(text: str) -> str:
    """Text from a capture, on one line and safe to send to a terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
