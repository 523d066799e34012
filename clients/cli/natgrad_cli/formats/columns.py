"""What a column is, going by its name, and which columns a user means."""

import re
import unicodedata
from collections.abc import Sequence

from natgrad_cli.formats.recording import Column, Role
from natgrad_cli.problems import Problem

# Matched against the whole of a name's words. No pattern fits an electrode, such as T3, or a quantity.
NUMBERED = r"( (channel|ch|id|code|value|type|number|no))?( ?\d+)?"
ROLES: dict[Role, str] = {
    "time": r"t|ts|(\w+ )?(time|times|date|datetime|time ?stamps?)"
    r"( (s|secs?|seconds|[mµun]s|min|h|utc|\d+ ?hz))?"
    r"|(t|elapsed) (s|[mµun]s)|seconds?|secs?|ms|millis|micros|elapsed|year|month|day|hour|minute|zeit|datum",
    "counter": r"(sample|packet|package|frame|row) ?(index|idx|counter|num|number|no|id)"
    r"|index|idx|counter|id|samples?|row|frame|seq|sequence|epoch|unnamed \d+",
    "marker": rf"(markers?|events?|triggers?|trig|stim|stimulus|annotations?){NUMBERED}|sti ?\d+",
    "status": rf"status{NUMBERED}|digital (channel )?\d+|battery|interpolated",
    "accelerometer": r"(acc|accel|acceleration|accelerometer|gyr|gyro|gyroscope)( channel)?( ?[xyz\d])?"
    r"|[xyz] (acc|accel|dir)",
    "other": r"not used( \d+)?|other( \d+)?|analog channel \d+",
}
SENSORS = r"(?<![a-z])[hv]?(eeg|eog|ecg|ekg|emg)"
BRACKETED = r"\s*[(\[]([^()\[\]]*)[)\]]"
UNIT = r"[kmµunpf]?(V|A|s|Hz|T|S|g|Pa|W|m|N|Ohm)|sec|%|°[CF]?|K|dB|m?bar|m/s\S*|rpm|ppm|psi|volts?"
MICROVOLTS = ("uv", "µv", "microvolt", "microvolts")
# Types that amplifiers give on LSL to whatever is not an electrode.
OTHER_TYPES = ("aux", "misc", "trg")
LISTED_NAMES = 12


def named(name: str, unit: str = "", sensor: str = "") -> Column:
    """A column with the role, unit and sensor that its name shows, unless the file states them."""
    plain, unit = normalised(name), normalised(unit)
    words = " ".join(re.findall(r"[^\W_]+", re.sub(BRACKETED, "", plain).lower()))
    role: Role = next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, words)), "signal")
    if not unit and (bracketed := re.search(BRACKETED, plain)) and is_unit(bracketed[1].strip()):
        unit = bracketed[1].strip()
    # A lone T is as often a temperature. Only its values can make it a time.
    if words == "t" and not unit.endswith(("s", "sec")):
        role = "signal"
    if not sensor and (found := re.search(SENSORS, words)):
        sensor = found[1].replace("ekg", "ecg")
    return Column(name, role, "µV" if unit.lower() in MICROVOLTS else unit, sensor)


def normalised(text: str) -> str:
    """With one spelling for full-width brackets, ligatures, ℃ and the like. Micro keeps its own sign."""
    return unicodedata.normalize("NFKC", text).replace("μ", "µ")


def is_unit(text: str) -> bool:
    return bool(re.fullmatch(UNIT, text)) or text.lower() in MICROVOLTS


def role_of(label: str, lsl_type: str) -> Role:
    """Of a channel of an LSL stream, live or in an XDF file."""
    roles = named(label).role, "other" if lsl_type.lower() in OTHER_TYPES else named(lsl_type).role
    return next((role for role in roles if role != "signal"), "signal")


def numbered(count: int) -> list[Column]:
    return [Column(f"ch{index}") for index in range(count)]


def chosen(columns: Sequence[Column], channels: str | None = None) -> list[int]:
    """The columns that `--channels` names, or else those that are signals."""
    if channels is not None:
        return pick(columns, channels)
    if signals := [index for index, column in enumerate(columns) if column.role == "signal"]:
        return signals
    roles = listed([f"{column.name} ({column.role})" for column in columns])
    raise Problem(f"no column looks like a signal: {roles}; choose with --channels")


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED_NAMES} more" if len(names) > LISTED_NAMES else ""
    return ", ".join(names[:LISTED_NAMES]) + more


def in_ascii(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text.replace("µ", "u").replace("μ", "u").replace("°", "deg"))
    kept = (letter for letter in plain if not unicodedata.combining(letter))
    return "".join(letter if " " <= letter <= "~" else "_" for letter in kept)


def pick(columns: Sequence[Column], text: str) -> list[int]:
    """The indices that names, numbers from 0 and ranges stand for, as in `Fz,cz,4-7` or `Fp1-O2`."""
    names = [column.name for column in columns]
    # A name may itself hold a comma.
    parts = [text] if _called(names, text) else [part for part in text.split(",") if part.strip()]
    picked = [index for part in parts for index in _span(names, part.strip())]
    if not picked:
        raise Problem(f"no column was named; the columns are {listed(names)}")
    if twice := [index for index in picked if picked.count(index) > 1]:
        raise Problem(f"column {names[twice[0]]!r} is named twice in {text!r}")
    return picked


def _span(names: list[str], part: str) -> range:
    if (index := _one(names, part)) is not None:
        return range(index, index + 1)
    for dash in re.finditer("-", part):
        first, last = _one(names, part[: dash.start()]), _one(names, part[dash.end() :])
        if first is not None and last is not None:
            if last < first:
                raise Problem(f"the range {part!r} runs backwards")
            return range(first, last + 1)
    raise Problem(f"there is no column {part!r}; the columns, 0 to {len(names) - 1}, are {listed(names)}")


def _one(names: list[str], word: str) -> int | None:
    found = _called(names, word)
    if len(found) > 1:
        raise Problem(f"{word!r} could be any of the columns {found}; give its number")
    if found:
        return found[0]
    return int(word) if word.strip().isdecimal() and int(word) < len(names) else None


def _called(names: list[str], word: str) -> list[int]:
    """The closest matches: exact, else in any letter case, else without a unit or EDF's sensor prefix."""
    word = word.strip()
    folded, loose = [normalised(name).casefold() for name in names], normalised(word).casefold()
    bare = [re.sub(rf"^{SENSORS} (?=\D)|{BRACKETED}", "", name) for name in folded]
    for spellings, wanted in (names, word), (folded, loose), (bare, loose):
        if found := [index for index, name in enumerate(spellings) if name == wanted]:
            return found
    return []
