"""Keywords, and the command's flags that they stand for. The library parses and checks those."""

import operator
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, SupportsIndex, TypedDict

from ._errors import UsageError

Path = str | os.PathLike[str]


class Selection(TypedDict, total=False):
    """Which part of a run to look at, and what its names mean. `spanwise.open` describes each."""

    from_: str | int | None
    to: str | int | None
    within: str | None
    follow_launches: bool
    rank: str | int | Iterable[int] | None
    kind: str | Iterable[str] | None
    match: str | None
    raw_names: bool
    rename: str | Iterable[str] | Mapping[str, str] | None
    redact: bool
    call_threshold: float | str | None
    step: str | None
    collective: str | Iterable[str] | None
    communication: str | None


class Options(Selection, total=False):
    """A selection, and how the inputs are read."""

    strict: bool
    no_cache: bool
    dispatch: int | None
    message_threshold: float | str | None
    message_percentage: float | None


SELECTION_KEYWORDS = Selection.__optional_keys__
OPTION_KEYWORDS = Options.__optional_keys__


def checked(keywords: Mapping[str, object], known: Collection[str]) -> dict[str, object]:
    """A copy that can be turned into flags more than once."""
    for name in keywords:
        if name not in known and name != "from":
            raise TypeError(f"unexpected keyword argument {name!r}; a selection takes {', '.join(sorted(known))}")
    return {"from_" if name == "from" else name: _lasting(value) for name, value in keywords.items()}


def _lasting(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value


def flags_of(**keywords: object) -> list[str]:
    flags = []
    for name, value in keywords.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            # With = between them, a value may begin with a dash.
            flags += [f"{flag}={text}" for text in _SPELLINGS.get(name, _each)(name, value)]
    return flags


def _each(_: str, value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [str(item) for item in value]
    return [str(value)]


def _joined(name: str, value: object) -> list[str]:
    return [",".join(_each(name, value))]


def _time(name: str, value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, SupportsIndex):
        return [f"{operator.index(value)}ns"]
    raise UsageError(f"{name}={value!r} has no unit", 'give whole nanoseconds, or text such as "1.5s"')


def _renames(name: str, value: object) -> list[str]:
    """A replacement may refer to groups as it would for `re.sub`."""
    rules = [rule.rpartition("=") for rule in _each(name, value)]
    return [pattern + sign + re.sub(r"\\(\d+)|\\g<(\w+)>", r"${\1\2}", text) for pattern, sign, text in rules]


def _share(name: str, value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    # A gate at 500% would pass nearly anything.
    if value >= 1:
        raise UsageError(
            f"{name}={value!r} would mean {value * 100:g}%",
            f'a number is a share, so write {value / 100:g} or "{value:g}%"; for that much, write "{value * 100:g}%"',
        )
    return [f"{value * 100:.12g}%"]


_SPELLINGS: dict[str, Callable[[str, Any], list[str]]] = {
    "from_": _time,
    "to": _time,
    "rank": _joined,
    "kind": _joined,
    "rename": _renames,
    "fail_above": _share,
    "min_share": _share,
    "min_change": _share,
}


def is_one_path(given: object) -> bool:
    return isinstance(given, str | bytes | os.PathLike)


def paths_in(given: Path | Iterable[Path]) -> list[str]:
    paths: Any = given if isinstance(given, Iterable) and not is_one_path(given) else [given]
    return [os.path.expanduser(os.fsdecode(path)) for path in paths]
