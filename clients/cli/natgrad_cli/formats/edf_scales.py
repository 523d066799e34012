"""How values and times are fitted to EDF's integers and its fields of eight characters."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from natgrad_cli.formats.edf_header import Channel, number

FIELD = 8
# Records are about a second long, but may be this long or this large to divide the rows evenly.
LONGEST_SECONDS, MOST_SAMPLES = 10, 20_000


def spelled(value: float, rounding: str = ROUND_HALF_EVEN) -> str | None:
    """The nearest number, in the given direction, that fits a field with no exponent."""
    if abs(value) < 10**FIELD:
        for places in range(FIELD - 2, -1, -1):
            text = f"{Decimal(repr(float(value))).quantize(Decimal(10) ** -places, rounding).normalize():f}"
            if len(text) <= FIELD:
                return text
    return None


def record_shape(rate: float, rows: int) -> tuple[int, str]:
    """Rows and seconds of a record: the true rate first, then no padding, then a length near a second."""

    def faults(samples: int) -> tuple[float, bool, bool, float]:
        seconds = samples / rate
        places = FIELD - 1 - len(str(int(seconds)))
        stated = round(seconds, max(places, 0))
        error = abs(stated / seconds - 1)
        # A reader divides in floating point, and should get 250 rather than 250.00000000000003.
        blurred = not stated or samples / stated != rate
        return (
            error if error > 1e-12 else 0,
            -rows % samples > 0,
            blurred,
            abs(math.log(samples / min(rate, rows))),
        )

    samples = min(range(1, min(math.ceil(LONGEST_SECONDS * rate), MOST_SAMPLES) + 1), key=faults)
    return samples, spelled(samples / rate) or "0"


def ranged(channel: Channel, low: object, high: object, bottom: int, top: int) -> Channel:
    return channel._replace(
        physical_min=str(low), physical_max=str(high), digital_min=str(bottom), digital_max=str(top)
    )


def covers(channel: Channel, low: float, high: float, top: int) -> bool:
    """Whether a channel's own scale can be used again for values from `low` to `high`."""
    gain, offset = channel.scale()
    digits = [round((value - offset) / gain) for value in (low, high)]
    limits = [number(channel.digital_min), number(channel.digital_max)]
    return all(-top - 1 <= digit <= top for digit in digits + limits)


def for_whole_numbers(channel: Channel, low: float, high: float, top: int) -> Channel | None:
    """A scale with steps of exactly 1, if there is one."""
    if -top - 1 <= low and high <= top:
        return ranged(channel, -top - 1, top, -top - 1, top)
    span = max(int(high - low), 1)
    if span > 2 * top + 1 or max(len(str(int(low))), len(str(int(low) + span))) > FIELD:
        return None
    return ranged(channel, int(low), int(low) + span, -top - 1, span - top - 1)


def for_any_numbers(channel: Channel, low: float, high: float, top: int) -> Channel | None:
    """The finest scale that clips nothing, if the range fits the header."""
    least, most = spelled(low, ROUND_FLOOR), spelled(high if high > low else low + 1, ROUND_CEILING)
    return ranged(channel, least, most, -top - 1, top) if least and most else None
