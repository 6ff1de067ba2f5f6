"""Reads a weather station's export into directions and speeds on a regular grid."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from dubmrepro.wind.columns import read_columns, refuse
from dubmrepro.wind.history import stuck
from dubmrepro.wind.times import FATES, dated, place

_KINDS = ("valid", "calm", "variable", "missing")
_VALID, _CALM, _VARIABLE, _MISSING, _UNKNOWN = range(5)
_ZEROS = ("north", *_KINDS[1:])
_TURNS = {"degrees": 360, "small degrees": 360, "radians": 2 * np.pi, "tens": 36, "compass": 360}
_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
# A unit may follow a number, or the four fields that NOAA packs after a direction.
_NUMBER = r"'?([-+]?(?:\d++\.?\d*+|\.\d+)(?:E[-+]?\d+)?)(?:[^\d.]*|\.\d\.[^CV]\.\d{4}\.\d)"
_WORDS = {_CALM: r"C|CALME?|CLM|999\.9\.C.*", _VARIABLE: r"VRB|VAR|VARIABLE|VBL|999\.9\.V.*"}
# A spreadsheet's error, or a word, nines or nothing amid punctuation: #REF!, <br />, N/A, ---.
_WORDS[_MISSING] = r"#.*|\W*+(M|MM|MISSING|N\W?[AD]|NAN|NULL|NONE|BR|99+(\.\d+)?)?\W*"


def _tidy(text: Any) -> str:
    """A cell in capitals, with a decimal point, and with north_east as NE."""
    text = normalize("NFKC", str(text)).strip().upper().replace(",", ".").replace("−", "-")
    return re.sub(r"(?<=N)ORTH|(?<=S)OUTH|(?<=E)AST|(?<=W)EST|[-_ ](?=[^\W\d])", "", text)


def _cell(text: str, points: dict[str, float]) -> tuple[float, int]:
    """A tidy cell's number, or NaN, and its kind."""
    if text in points:
        return points[text], _VALID
    if not points and (number := re.fullmatch(_NUMBER, text)):
        return float(number[1]), _VALID
    return np.nan, next((k for k, form in _WORDS.items() if re.fullmatch(form, text)), _UNKNOWN)


def _parse(cells: pd.Series, missing: Any, cause: str, compass: Any = ()) -> tuple[Any, Any]:
    """Numbers and kinds. ``missing`` is tidy, and ``compass`` names 4, 8 or 16 points, or none.

    A cell that is not understood may hide a reading if it has a figure or is a compass point. Any
    more of those than a logger's three slips are refused, for ``cause``.
    """
    if len(compass) == 4:
        compass = _POINTS.translate(dict(zip(b"NESW", compass, strict=True))).split()
    points = {_tidy(name): 360 * k / len(compass) or 360 for k, name in enumerate(compass)}
    codes, distinct = pd.factorize(cells.to_numpy())
    texts = pd.Index(map(_tidy, distinct), dtype=object)
    values, kinds = np.array([_cell(text, points) for text in texts]).T
    listed = texts.isin(missing) | np.isin(values, [_cell(code, points)[0] for code in missing])
    values[listed], kinds[listed] = np.nan, _MISSING
    refuse(cells, ((kinds == _UNKNOWN) & texts.str.contains(r"\d|^[NESW]+$"))[codes], cause, 3)
    return values[codes], kinds[codes].astype(int)


def _drop_codes(values: Any, codes: list[float]) -> None:
    """Blank each code that could be a reading, unless values like it are about as common.

    Those have its sign, and lie within 25 of it. A vane's −0.4 is only a north that was badly
    rounded, and vouches for nothing.
    """
    others = values[(values * np.sign(codes[0]) >= 1) & ~np.isin(values, codes)]
    for code in np.intersect1d(codes, values):
        near = np.unique_counts(others[abs(others - code) <= 25]).counts
        if not near.size or np.sum(values == code) > 3 * near.max() + 2:
            values[values == code] = np.nan


def _speeds(cells: pd.Series, missing: Any) -> Any:
    """Speeds in the file's own unit, NaN for a code."""
    speed, kind = _parse(cells, missing, cause := "not a speed. List it in missing=.")
    refuse(cells, kind == _UNKNOWN, cause, max(3, len(cells) / 20))
    speed[kind == _CALM] = 0
    speed[(speed < 0) | (speed > 32766) | np.isin(np.floor(speed), [999, 6999, 7999, 9999])] = None
    if np.mean(speed >= 100) > 0.3:  # The unit is so small that 1,200 may be no decimal.
        refuse(cells, cells.str.fullmatch(r"[1-9][.,]\d{3}"), "where a mark may group thousands.")
    _drop_codes(speed, [9.999, 99, 99.9, 99.99])
    # Any other code, such as 255 or 888, is a round number far beyond the record's storms.
    usual = pd.Series(speed[speed > 0]).drop_duplicates().median()
    return np.where((speed > max(88, 20 * usual)) & (speed == speed.round(3)), np.nan, speed)


def _zeros(degrees: Any, speed: Any) -> Any:
    """The kind of each reading, were it a zero that no zero speed explains.

    Zero is north, unless the file has north as 360 (``named``), or far more zeros than any other
    northerly (``heap``). Even then it is north if the readings on each side are northerly, nearer
    to always than to chance (``beside``), and 0 and 360 could be one direction ``rounded`` both
    ways. Otherwise it is a calm or, with a speed, variable. But a few zeros in an ordinary wind
    are north still.
    """
    zeros, seen = np.flatnonzero((degrees == 0) & (speed != 0)), np.flatnonzero(abs(degrees) > 0)
    away = abs((degrees[seen] + 180) % 360 - 180).round(2)  # from north
    usual = np.unique_counts(degrees[seen][(away > 0) & (away <= 22.5)]).counts.max(initial=0)
    turns, after = np.sum(away == 0), np.searchsorted(seen, zeros)
    named = 5 * turns > min(zeros.size, usual)  # One 360 among hundreds of either is a slip.
    heap = zeros.size > 4 * usual + 4 and np.unique(away).size > 5  # Eight points have no usual.
    near = np.pad(away <= 45, 1)  # Nine in ten will do, even where the wind is always northerly.
    beside = near.take([after, after + 1]).sum() > min(1 + near.mean(), 1.8) * zeros.size
    rounded = np.any((away > 0) & (away < 9)) or zeros.size + turns <= 1.5 * usual + 2
    if not (named or heap) or (beside and (rounded or not named)):
        return _VALID
    theirs, winds = pd.Series(speed[zeros]).quantile(0.5), pd.Series(speed[seen])
    light = theirs <= winds.quantile(0.25) and theirs < winds.quantile(0.5)
    return np.where(speed > 0, _VARIABLE if light or heap else _VALID, _CALM)


def _degrees(cells: pd.Series, unit: str, missing: Any, compass: Any) -> tuple[Any, Any]:
    """Degrees as they are written, from −360 to 360 or NaN, and their kinds."""
    cause = f"no direction in unit={unit!r}. Give one of {list(_TURNS)}, compass= or missing=."
    value, kind = _parse(cells, missing, cause, compass or ("NESW" if unit == "compass" else ()))
    beyond = abs(value) > _TURNS[unit] * 1.003  # 2π may have been rounded up to 6.3.
    # 99, 990, −999 and the like are codes. Many other values past a turn mean another unit.
    coded = (abs(value) >= 888) | np.isin(np.floor(abs(value)), [9, 88, 99])
    wild = (kind == _UNKNOWN) | (beyond & ~coded)
    refuse(cells, wild, cause, 0 if unit == "compass" else max(3, len(cells) / 20))
    kind[value == 990], value[beyond] = _VARIABLE, np.nan  # 990 is KNMI's word for it.
    _drop_codes(value, [-1, -9, -9.9, -9.99, -88, -99, -99.9, -99.99])
    kind[np.isnan(value) & np.isin(kind, [_VALID, _UNKNOWN])] = _MISSING
    seen = value[(abs(value) > 0) & (value != 99)]
    # A few slips, such as one 37 among tens, do not make the rest degrees.
    for span, guess, low, high in ("±2π", "radians", -6.3, 6.3), ("0–36", "tens", 0, 36):
        strays = np.sum((seen < low) | (seen > high))
        if unit == "degrees" and strays < min(seen.size / 10, 4 + seen.size / 100):
            raise ValueError(f"degrees within {span}? Give unit={guess!r}, or 'small degrees'.")
    return value * (360 / _TURNS[unit]), kind


def _text(path: Any, column: Any, time: Any, speed: Any, station: Any, encoding: Any) -> Any:
    """The named columns under the names of their roles, with date and clock as one ``stamp``."""
    clock = list(time) if isinstance(time, list | tuple) and time else [time]
    others = {role: k for role, k in [("speed", speed), ("station", station)] if k is not None}
    text = read_columns(path, [column, *clock, *others.values()], encoding)
    if text.empty:
        raise ValueError("there are no rows under the header")
    text.columns = ["direction", "stamp", *range(1, len(clock)), *others]
    for k in range(1, len(clock)):
        text["stamp"] += " " + text[k]
    return text.assign(station=text.get("station", str(column)))


def _by_station(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
    """The rows sorted by station and time, with each station as a position among the names."""
    codes, padded = pd.factorize(table["station"].to_numpy())
    merged, names = pd.factorize(pd.Index([normalize("NFC", s).strip() for s in padded]), sort=True)
    refuse(table["stamp"], (names == "")[merged][codes], "and no station's name.")
    return table.assign(station=merged[codes]).sort_values(["station", "time"]), names


def _report(directions: pd.DataFrame, cells: pd.Series, speeds: pd.DataFrame) -> None:
    """Print the tallies, the cells of directions and speeds that went unused, and the grid."""
    unused = pd.Series(map(repr, [*cells, *speeds.to_numpy().flat])).value_counts().to_dict()
    for name, tally in {**directions.attrs, "cells taken as missing": unused}.items():
        parts = ", ".join(f"{count:,} {kind:.30}" for kind, count in tally.items())
        print(f"{sum(tally.values()):,} {name}: {parts or 'none':.500}")
    grid, fill = directions.index, directions.notna().to_numpy().mean()
    print(f"From {grid[0]} to {grid[-1]} every {grid.freq.n}{grid.freq.rule_code}, {fill:.0%} full")


def read_directions(
    path: Any,
    column: str | int,
    *,
    time: Any = None,
    speed: str | int | None = None,
    station: str | int | None = None,
    unit: str = "degrees",
    dayfirst: bool | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    step: str | None = None,
    missing: Any = (),
    zero: str | None = None,
    compass: Any = None,
    encoding: str | None = None,
    allow_stuck: bool = False,
    quiet: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Read wind directions from a file or a table, and put them on a regular grid of times.

    Every row is accounted for, and what is ambiguous is refused. Each point of the grid takes the
    nearest reading within half a step, and the first in the file among duplicates. Nothing is
    interpolated. :doc:`/book/guide/stations` gives the rules.

    Parameters
    ----------
    path
        A DataFrame, or the path of a text file separated by commas, semicolons, tabs, bars or
        spaces. A name that ends in ``.gz`` is unpacked.
    column, speed, station
        The columns of directions, speeds and stations' names: each a name, or a position from 0.
        Padding and case matter only if two names differ in nothing else.
    time
        One column, or a list from the date down to the clock. By default, a DataFrame's index.
    unit
        ``"degrees"``, ``"radians"``, ``"tens"`` (of degrees), ``"compass"`` (such as NNE), or
        ``"small degrees"`` for true degrees that all lie below 36.
    dayfirst
        Whether 01/02/2024 is in February. Needed only if no date in the file settles it.
    time_format
        The stamps' format for ``strptime``, with spaces between columns, such as ``"%Y %j %H%M"``.
    timezone
        The zone of stamps that give no offset, such as ``"Europe/Paris"`` or ``"-06:00"``. Times
        are converted to UTC if this or the stamps give their offsets, and otherwise left alone.
    step
        The grid's interval, such as ``"10min"``. By default it is the record's usual one.
    missing
        More numbers or words that mean no reading, among both directions and speeds.
    zero
        What a direction of 0 means: ``"north"``, ``"calm"``, ``"variable"`` or ``"missing"``. By
        default the record decides. With a speed of zero, any direction is a calm.
    compass
        The names of north, east, south and west, such as ``"NOSW"``, from which the other points
        are spelt; or a list of all 8 or 16, clockwise from north. It implies ``unit="compass"``.
    encoding
        The file's encoding, if it is not UTF-8, UTF-16 or Latin-1.
    allow_stuck
        Accept a direction that does not move for a week.
    quiet
        Do not print the tally.

    Returns
    -------
    directions : pandas.DataFrame
        Degrees in [0, 360), NaN where there is none, with a row per time and a column per
        station. ``attrs["rows"]`` counts the rows under the header by what became of them, and
        ``attrs["readings"]`` counts those with a time as valid, calm, variable or missing.
    speeds : pandas.DataFrame or None
        The same shape, in the file's unit. None without ``speed``.

    Raises
    ------
    ValueError
        If the file is ambiguous, or much of it would be lost. The message names the remedy.

    Examples
    --------
    >>> import pandas as pd
    >>> from dubmrepro import read_directions
    >>> table = pd.DataFrame({"at": ["2024-03-12 9am", "2024-03-12 10am", "2024-03-12 11am"]})
    >>> table["from"] = [250, "VRB", 360]
    >>> directions, _ = read_directions(table, "from", time="at")
    3 rows: 3 on the grid, 0 between points, 0 in conflict, 0 repeated, 0 without a time
    3 readings: 2 valid, 0 calm, 1 variable, 0 missing
    0 cells taken as missing: none
    From 2024-03-12 09:00:00 to 2024-03-12 11:00:00 every 1h, 67% full
    >>> directions["from"].tolist()
    [250.0, nan, 0.0]
    """
    if unit not in _TURNS or zero not in (None, *_ZEROS) or dayfirst not in (None, True, False):
        raise ValueError(f"unit must be in {[*_TURNS]}, zero in {_ZEROS}, dayfirst True or False")
    text = _text(path, column, time, speed, station, encoding)
    table, names = _by_station(dated(text, dayfirst, time_format, timezone))
    cells, missing = table["direction"], [_tidy(code) for code in pd.Series([missing]).explode()]
    speeds = np.full(len(table), np.nan) if speed is None else _speeds(table["speed"], missing)
    degrees, kind = _degrees(cells, "compass" if compass else unit, missing, compass)
    zeros = _ZEROS.index(zero) if zero else _zeros(degrees, speeds)
    kind = np.select([speeds == 0, degrees == 0], [_CALM, zeros], kind)
    refuse(cells, kind != _VALID, "and no direction is in the column.", len(cells) - 1)
    degrees = np.where(kind == _VALID, degrees % 360 % 360, np.nan)
    speeds[(kind == _CALM) & np.isnan(speeds)] = 0
    grid, points, fates = place(table, degrees, kind != _MISSING, step)
    values, sites = np.full((2, len(grid), len(names)), np.nan), table["station"].to_numpy()
    values[:, points[fates == 0], sites[fates == 0]] = degrees[fates == 0], speeds[fates == 0]
    directions, winds = (pd.DataFrame(layer, grid, names) for layer in values)
    # No real wind stands still for a week, nor for 60 days' means. Short gaps are part of a pause,
    # and the reading that is quoted is from deep inside it.
    week = max(60, pd.Timedelta(days=7) // grid.freq)
    held = directions.ffill(limit=3).apply(stuck, longest=week).rolling(week // 2).min() == 1
    cause = "from a vane that seems stuck. List that in missing=, or give allow_stuck=True."
    refuse(cells, held.to_numpy()[points, sites] & (kind == _VALID) & (not allow_stuck), cause)
    rows = [*np.bincount(fates, minlength=4).tolist(), len(text) - len(table)]
    directions.attrs["rows"] = dict(zip(FATES, rows, strict=True))
    directions.attrs["readings"] = {name: int(np.sum(kind == k)) for k, name in enumerate(_KINDS)}
    if not quiet:
        _report(directions, cells[kind == _MISSING], table.filter(["speed"])[np.isnan(speeds)])
    return directions, None if speed is None else winds
