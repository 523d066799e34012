"""Between the XML that describes an LSL stream and a description of its columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from natgrad_cli.formats.columns import numbered, role_of
from natgrad_cli.formats.recording import Column
from natgrad_cli.live.ends import Description
from natgrad_cli.problems import Problem

# By liblsl's channel format.
_DTYPES = {1: np.float32, 2: np.float64, 4: np.int32, 5: np.int16, 6: np.int8, 7: np.int64}


def shape(info: Any) -> tuple[int, float, int]:
    return info.channel_count(), info.nominal_srate(), info.channel_format()


def describe(info: Any, rate: float | None) -> Description:
    count, nominal_rate, channel_format = shape(info)
    if channel_format not in _DTYPES:
        raise Problem(f"the LSL stream {info.name()} carries text, not samples")
    columns = numbered(count)
    for index, channel in zip(range(count), _channels(info), strict=False):
        label, unit, sensor = (channel.child_value(name) for name in ("label", "unit", "type"))
        columns[index] = Column(label or columns[index].name, role_of(label, sensor), unit, sensor)
    return Description(columns, nominal_rate or rate, np.dtype(_DTYPES[channel_format]), info.type(), info)


def annotate(info: Any, product: Description) -> None:
    """All that the source said stays, such as electrodes' places, but for channels that are gone."""
    originals = {}
    if product.lsl:
        originals = {channel.child_value("label"): channel for channel in _channels(product.lsl)}
        for element in _children(product.lsl.desc()):
            if element.name() != "channels":
                info.desc().append_copy(element)
    channels = info.desc().append_child("channels")
    for column in product.columns:
        channel = channels.append_child("channel")
        fields = {"label": column.name, "unit": column.unit, "type": column.sensor}
        for name, value in fields.items():
            if value:
                channel.append_child_value(name, value)
        if column.name in originals:
            for element in _children(originals[column.name]):
                if element.name() not in fields:
                    channel.append_copy(element)


def _channels(info: Any) -> Iterator[Any]:
    return (each for each in _children(info.desc().child("channels")) if each.name() == "channel")


def _children(element: Any) -> Iterator[Any]:
    child = element.first_child()
    while not child.empty():
        yield child
        child = child.next_sibling()
