"""Text from a server, a file or a device, made safe to print."""


def printable(text: str) -> str:
    """Control characters are spelt out, so that they cannot drive the terminal or forge a line."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
