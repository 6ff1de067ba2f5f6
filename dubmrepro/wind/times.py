"""Time stamps as people write them, and the regular grid that they lie near."""

import re
from typing import Any

import numpy as np
import pandas as pd

from dubmrepro.wind.columns import refuse

#: The most points, times stations, that a grid may have: 340 station-years at ten minutes.
MAX_CELLS = 18_000_000
#: What can become of a row.
FATES = ("on the grid", "between points", "in conflict", "repeated", "without a time")

# Three fields, of which either of the first two may be a month's name; 20181018; or 2018-291.
_FIELDS = r"(?:\d{1,4}|[a-z]{3,9})[-/., ]+(?:\d\d?|[a-z]{3,9})[-/., ]+\d{1,4}"
_DATE = rf"\d{{8}}|\d{{4}}[- ]\d{{3}}(?![\d.,])|{_FIELDS}"
# A date, after any weekday, and the rest.
_STAMP = rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?({_DATE})(?:[-t_,.: ]|at)*(.*)$"
# 9:05 or 905, and then pm, noon or the like.
_FIGURES = r"(\d\d?)(?:[:h ]|\.(?=\d\d))(\d\d?)(?:[:. ](\d\d?(?:\.\d+)?))?|(\d{1,6})"
_SUFFIX = r"([ap])\.?(?: ?m)?\.?(?![a-z])|(noon|midnight)|h|hrs?|uhr|lst|lt|local"
# A clock, with a zone's name and an offset. The last group takes whatever is no clock.
_CLOCK = rf"(?:{_FIGURES})? ?(?:{_SUFFIX})? ?([a-z]{{1,5}})?? ?(?:([-+]\d\d?):?(\d\d)?)?$|(.*)"
_PLAIN = ["%Y-%m-%d", "%Y%m%d", "%Y-%b-%d", "%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y", "%b-%d-%y", "%Y-%j"]
# Day first, month first, and a short year first.
_ORDERS = ["%d-%m-%Y", "%d-%m-%y", "%d%m%Y"], ["%m-%d-%Y", "%m-%d-%y", "%m%d%Y"], ["%y-%m-%d"]
# YYYYMMDDHH, YYMMDDHHMM and YYYYDDDHH have as many digits as Unix time.
_CALENDAR = r"\d{4}(0\d|1[0-2])[0-3]\d[0-2]\d|\d\d?(0\d|1[0-2])[0-3]\d[0-2]\d[0-5]\d|(19|20)\d{7}"
# Hours ahead of UTC. CST, IST and the like are left out, because each names several zones.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2}
_ZONES |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "aest": 10, "aedt": 11}
_MINUTES = [1, 2, 3, 5, 6, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440, 2880, 10080]
_ROUND_STEPS = 1_000_000 * np.array([1, 2, 5, 10, 15, 20, 30, *(60 * m for m in _MINUTES)])


def _read(text: pd.Series, form: str, *others: str) -> pd.Series:
    """Times by the first format that fits. A year of two digits is never years ahead."""
    times = pd.to_datetime(text, format=form, errors="coerce", utc=True).dt.tz_localize(None)
    if "%y" in form:
        ahead = times.dt.year > pd.Timestamp.now().year + 1
        times = times.mask(ahead, times - pd.DateOffset(years=100))
    times = times.dt.as_unit("us").where(times.dt.year >= 1678)  # pandas 2 holds no earlier year.
    return times.fillna(_read(text, *others)) if others and times.hasnans else times


def _dates(written: pd.Series, dayfirst: bool | None) -> pd.Series:
    """One order of day, month and year serves the whole file."""
    text = written.replace([r"[-/., ]+", r"(?<=[a-z]{3})[a-z]+"], ["-", ""], regex=True)
    plain = _read(text, *_PLAIN)
    days, months, years = (plain.fillna(_read(text, *formats)) for formats in _ORDERS)
    best = {True: days, False: months, None: max(days, months, key=pd.Series.count)}[dayfirst]
    # 23/01/05 may begin with its year. If so, the other orders fail, or leap from year to year.
    paces = [d.diff().abs().median() for d in (years, days, months) if 2 * d.count() > len(d)]
    undecided = dayfirst is None or best.hasnans
    if undecided and not years.hasnans and all(pace > 2 * paces[0] for pace in paces[1:]):
        return years
    if dayfirst is None and days.count() == months.count() and not days.equals(months):
        example = written[days.notna() & (days != months)].iloc[0]
        raise ValueError(f"{example!r} could be day-first or month-first: give dayfirst=")
    return best


def _clock(parts: tuple[str, ...], digits: int, zoned: bool) -> tuple[float, float]:
    """Seconds since midnight, and ahead of UTC. A bare 1 is 01, 0001 or 000001, by ``digits``."""
    h, m, s, bare, half, word, zone, zh, zm, junk = parts
    figures = re.findall("..", bare.zfill(digits + digits % 2).ljust(6, "0")) if bare else (h, m, s)
    hour, minute, second = (float(figure or 0) for figure in figures)
    good = (zone in ("", *_ZONES) or zoned or zh) and hour <= 24 and minute < 60 and second <= 60
    hour = hour % 12 + 12 * (half == "p" or word == "noon") if half or word else hour
    offset = float(zh) + float(f"{zh[0]}0{zm}") / 60 if zh else _ZONES.get(zone, np.nan)
    return 3600 * hour + 60 * minute + second if good and not junk else np.nan, 3600 * offset


def _parse(stamps: Any, dayfirst: bool | None, form: Any, zoned: bool) -> tuple[pd.Series, Any]:
    """Times as written, or NaT, and the seconds by which they say they are ahead of UTC, or NaN."""
    typical = "" if form else stamps[len(stamps) // 2].strip()
    iso = re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?Z?", typical)
    usual = iso and set(map(len, stamps)) == {len(typical)}  # This case is many times faster.
    if usual and not (times := _read(pd.Series(stamps, dtype=object), "ISO8601")).hasnans:
        return times, 0 if "Z" in typical else np.nan
    text = pd.Series([" ".join(s.split()).lstrip("'\ufeff") for s in stamps], dtype=object)
    text = text.str.replace(r"\.0(?![^ ])|(?<=\d)(st|nd|rd|th)\b", "", regex=True)  # 2018.0, 3rd
    if form:  # strptime takes the clock 105 for 10:05, and does not know 24:00.
        width = len(pd.Timestamp(0).strftime(form.split()[-1]))
        text = text.str.replace(r"(?<![^ ])\d+$", lambda cell: cell[0].zfill(width), regex=True)
        late = _read(text, form.replace("%H", "24")) + pd.Timedelta(days=1)
        return _read(text, form).fillna(late), 0 if "%z" in form.lower() else np.nan
    if re.fullmatch(r"[1-5]\d{4}([.,]\d+)?", typical):  # A spreadsheet's count of days, to 2050
        days = pd.to_numeric(text.str.replace(",", "."), errors="coerce").where(lambda d: d < 55e3)
        return pd.to_datetime(days, unit="D", origin="1899-12-30").dt.round("s"), np.nan
    unix = re.fullmatch(r"(\d{9,10}|\d{13})(\.\d+)?", typical)
    if unix and text.str.fullmatch(_CALENDAR).mean() < 0.9:  # in seconds or milliseconds
        count = pd.to_numeric(text, errors="coerce").where(lambda count: count.abs() < 9e12)
        return pd.to_datetime(count.mask(count < 9e9, 1000 * count).round(), unit="ms"), 0
    part = text.str.lower().str.extract(_STAMP).fillna({1: "?"})
    (day, dates), (hour, clocks) = pd.factorize(part[0]), pd.factorize(part[1])
    found = [re.findall(_CLOCK, clock)[0] for clock in clocks]
    digits = max(len(parts[3]) for parts in found)
    zoned |= len({parts[6] for parts in found if not parts[9]}) == 1  # One name moves nothing.
    seconds, offsets = np.array([_clock(parts, digits, zoned) for parts in found])[hour].T
    midnights = _dates(pd.Series(dates, dtype=object), dayfirst).reindex(day)
    return midnights + np.round(1e6 * seconds).astype("timedelta64[us]"), offsets


def _one_year(times: Any) -> Any:
    """Move a typical meteorological year, whose months come from different years, to 1990.

    It runs through one calendar year but for the year's number, which leaps as a month begins.
    One leap forwards is only a gap.
    """
    months = times.astype("datetime64[M]")
    leaps, within = np.diff(months.astype(int), prepend=0), times - months
    joined = np.datetime64("1990-01") + np.cumsum(leaps % 12).astype("timedelta64[M]") + within
    seams, gaps = np.flatnonzero(~np.isin(leaps[1:], [0, 1])) + 1, np.diff(joined)
    spliced = seams.size > 1 or (leaps[seams] < 0).any()
    seamless = spliced and max(*within[seams], *gaps[seams - 1]) <= pd.Timedelta(days=1)
    return joined if seamless and gaps.min() > 0 and joined[-1] <= np.datetime64("1991") else times


def dated(table: pd.DataFrame, dayfirst: bool | None, form: Any, zone: Any) -> pd.DataFrame:
    """Give rows their times, and leave out rows of units, repeated headers, notes and totals.

    Parameters
    ----------
    table
        Rows in the file's order, with the columns ``stamp``, ``direction`` and ``station``.
    dayfirst, form, zone
        As ``dayfirst``, ``time_format`` and ``timezone`` of :func:`~dubmrepro.read_directions`.

    Returns
    -------
    pandas.DataFrame
        The rows that have a time, with that as ``time``: in UTC if their offsets are known.
    """
    codes, distinct = pd.factorize(table["stamp"].to_numpy())
    times, offsets = _parse(distinct, dayfirst, form, bool(zone))
    times = times.to_numpy(copy=True)
    times[~np.isnat(times)] = _one_year(times[~np.isnat(times)])
    table = table.assign(time=times[codes], offset=np.resize(offsets, len(times))[codes])
    rest, table = table[table["time"].isna()], table[table["time"].notna()]
    # A total has a reading but no attempt at a time, and a dated note has the reverse.
    reading, attempt = (rest[k].str.match(r"\s*\d|[NESW]+$") for k in ("direction", "stamp"))
    cause = "not a time like the others. Check time=, or give dayfirst=, timezone= or time_format=."
    refuse(rest["stamp"], (reading & attempt) | table.empty, cause)
    refuse(rest["stamp"], reading | attempt, cause, max(3, len(codes) / 20))  # Totals may be daily.
    return table.assign(time=_to_utc(table, zone))


def _to_utc(table: pd.DataFrame, zone: Any) -> pd.Series:
    """Times in UTC, or as written if nothing says how far from it they are."""
    times, offsets = table["time"], table["offset"]
    if zone:  # Of two rows in the hour that autumn repeats, the older is in summer time.
        older = "first" if times.iloc[0] < times.iloc[-1] else "last"
        summer = ~table.duplicated(["station", "time"], older).to_numpy()
        local = times.dt.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
        offsets = offsets.fillna((times - local.dt.tz_convert(None)).dt.total_seconds())
    if zone or offsets.any():
        refuse(table["stamp"], offsets.isna(), "whose offset from UTC is unknown. Check timezone=.")
    return times if offsets.hasnans else times.dt.tz_localize("UTC") - offsets.to_numpy("m8[s]")


def _usual_grid(ticks: Any, stations: Any, step: Any) -> tuple[int, int]:
    """The usual interval between a station's readings, and their usual offset, in microseconds."""
    gaps = np.diff(ticks)[np.diff(stations) == 0]
    steps, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if not steps.size:
        raise ValueError("the record is too short: no station has two times. Is time= complete?")
    size = steps[counts.argmax()]
    if counts.max() < 0.6 * counts.sum():  # The stamps are irregular: vote on round intervals.
        votes = np.bincount(np.abs(np.log(steps[:, None] / _ROUND_STEPS)).argmin(axis=1), counts)
        size = _ROUND_STEPS[votes.argmax()]
        for rival in _ROUND_STEPS[: len(votes)][votes >= 0.8 * votes.max()]:
            size = rival if rival > 3 * size else size  # Reports at :52 and at :00 are hourly.
    if step and (size := pd.Timedelta(step) // pd.Timedelta("1us")) < 1:
        raise ValueError(f"step={step!r} is no span of time, such as '10min'")
    offsets, counts = np.unique(ticks % size, return_counts=True)
    if step or counts.max() > 0.4 * counts.sum():  # Of offsets that a step thins, take the first.
        return size, offsets[np.argmax(counts >= (0.8 if step else 1) * counts.max())]
    # A drifting clock has no usual offset. Take the mean, to a twelfth of a step.
    centre = np.angle(counts @ np.exp(2j * np.pi * offsets / size)) / (2 * np.pi)
    return size, round(12 * centre) * size // 12


def place(table: pd.DataFrame, degrees: Any, reported: Any, step: Any) -> tuple[Any, Any, Any]:
    """Lay a regular grid over readings, and refuse one that would lose many of them.

    Parameters
    ----------
    table
        n rows sorted by ``station``, a number from 0, and then ``time``, each with its ``stamp``.
    degrees, reported
        Their directions, and which say something about the wind. Those choose the grid, and come
        first for its points.
    step
        The grid's interval, or None for the usual one.

    Returns
    -------
    grid, points, fates
        The grid's times. For each row, the number of the nearest, and a position in ``FATES``.
    """
    ticks, sites = table["time"].to_numpy("datetime64[us]").view(int), table["station"].to_numpy()
    # Rows without wind, such as daily summaries, have no vote unless the others are very few.
    voters = reported | (reported.sum() <= 10 * (sites[-1] + 1))
    size, offset = _usual_grid(ticks[voters], sites[voters], step)
    points = (ticks - offset + size // 2) // size
    # Leave out 1% at each end. A date that would then double a long grid is a mistake.
    few = min(max(2, len(points) // 100), (len(points) - 1) // 2)
    core = points.clip(*np.sort(points)[[few, -1 - few]])
    refuse(table["stamp"], abs(points - core) > max(10_000, np.ptp(core)), "a stray date?")
    if (length := np.ptp(points) + 1) * (sites[-1] + 1) > MAX_CELLS:
        raise ValueError(f"the grid would pass {MAX_CELLS:,} points: split the file, or give step=")
    start = pd.Timestamp(points.min() * size + offset, unit="us", tz=table["time"].dt.tz)
    grid = pd.date_range(start, periods=length, freq=pd.Timedelta(size, "us"), name="time")
    cells = sites * length + points
    order = np.lexsort((abs(ticks - offset - points * size), ~reported, cells))
    chosen = order[np.searchsorted(cells, cells)]  # for each row, the one that takes its point
    kept, twin = chosen == np.arange(len(ticks)), ticks == ticks[chosen]
    differs = reported & ~np.isclose(degrees, degrees[chosen], equal_nan=True)
    # An airport's special and synoptic reports may conflict with some of its hourly ones, and
    # put a third of its rows between them. A forgotten column loses half or more.
    cause = "one of many times with several directions. Check station=, time= and timezone=."
    refuse(table["stamp"], twin & differs, cause, max(2, len(table) / 5))
    cause = "one of many readings between the grid's points. Give station=, or a step=."
    refuse(table["stamp"], ~twin & reported & (not step), cause, 0.45 * len(table))
    return grid, points - points.min(), np.select([kept, ~twin, differs], [0, 1, 2], 3)
