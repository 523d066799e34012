"""How a token travels: in a header, never in a URL, since URLs reach logs."""

from collections.abc import Sequence

# A browser can set no header on a WebSocket but this one. It offers this subprotocol, and one made of
# the prefix and the token's bytes in hexadecimal.
SUBPROTOCOL = "natgrad"
_PREFIX = "natgrad.token."


def check_token(token: str) -> str:
    if not token or not all("!" <= character <= "~" for character in token):
        raise ValueError("a token is made of printable ASCII characters, without spaces")
    return token


def presented(authorization: str, subprotocols: Sequence[str]) -> bytes:
    """The token of a request, or no bytes."""
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return token.strip().encode()
    offered = next((name.removeprefix(_PREFIX) for name in subprotocols if name.startswith(_PREFIX)), "")
    try:
        return bytes.fromhex(offered)
    except ValueError:
        return b""
