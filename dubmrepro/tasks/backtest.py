"""Scores forecasts of direction on the later part of a record, after learning from the earlier."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone

from dubmrepro.circular import Complex, Real, concentration, from_radians, wrap
from dubmrepro.support import in_range
from dubmrepro.wind import estimator, tempered, units
from dubmrepro.wind.estimator import MIN_READINGS, DirectionForecaster, Issue
from dubmrepro.wind.history import Record, as_record, on_circle

Methods = Mapping[str, DirectionForecaster | Callable[[Record, int, list[int]], Complex]]

#: A station is scored if it has this many directions after the training period.
MIN_TARGETS = 10
#: Intervals compare blocks of time that outlast a spell of weather, of about this many steps, by
#: four horizons. Fewer than three would say nothing, and more than twelve would add little.
_SPELL, _BLOCKS = 48, (3, 12)


def persistence(record: Record, split: int, horizons: list[int]) -> Complex:
    r"""The last direction seen, trusted as far as fresh or stale readings were in training.

    Every baseline for :func:`~dubmrepro.backtest` has this signature.

    Parameters
    ----------
    record : Record
        The whole record. Row *t* of the result may use its readings up to row *t*, and no later.
    split : int
        The number of rows, from the start, that may be learnt from.
    horizons : list of int
        In steps of the grid.

    Returns
    -------
    ndarray of shape (times, stations, horizons)
        Element ``[t, j, k]`` is the mean of :math:`e^{i\tau}` that is expected at station ``j``
        in row ``t + horizons[k]``, with τ the direction in radians. Its phase is the forecast, and
        its length, up to 1, the certainty. The training rows calibrate the arcs, so make NaN any
        that a flexible method was fitted to. From row ``split - 1`` on, none may be NaN
        whose outcome is scored.
    """
    last, fresh = on_circle(record.directions.ffill())[..., None], record.states[..., None] != 0
    return np.add(*(_trusted(last * case, record, split, horizons) for case in (fresh, ~fresh)))


def _trusted(guesses: Complex, record: Record, split: int, horizons: list[int]) -> Complex:
    """Guesses, shortened to the mean cosine of the errors that they made in training."""
    past = record.states[:split]
    turns = np.stack([units.lag(past, -h) for h in horizons], axis=-1) * guesses[:split].conj()
    trust = (turns.real.sum(axis=0) + 0.5) / (np.count_nonzero(turns, axis=0) + 1)
    return guesses * np.maximum(trust, 0.01)


def climatology(record: Record, split: int, horizons: list[int]) -> Complex:
    """Each station's mean direction over the training period.

    Parameters
    ----------
    record, split, horizons
        As for :func:`persistence`.

    Returns
    -------
    ndarray of shape (times, stations, horizons)
        As for :func:`persistence`.
    """
    past = record.states[:split]
    mean = past.sum(axis=0) / (np.count_nonzero(past, axis=0) + 1)
    return np.broadcast_to(mean[:, None], (*record.directions.shape, len(horizons)))


def _raw_guidance(record: Record, split: int, horizons: list[int]) -> Complex:
    """The weather model's own direction, and persistence where it has none."""
    guesses = np.stack([record.guided(j, horizons)[0].T for j in range(len(record.states.T))], 1)
    trusted = _trusted(guesses, record, split, horizons)
    return np.where(guesses, trusted, persistence(record, split, horizons))


def training_rows(record: Record, train_fraction: float) -> int:
    """Where :func:`~dubmrepro.backtest` splits a record.

    Parameters
    ----------
    record : Record
        From :func:`~dubmrepro.wind.history.as_record`.
    train_fraction : float
        Between 0 and 1.

    Returns
    -------
    int
        The most rows, from the start, that hold no more than this share of the directions.
    """
    in_range(train_fraction, "train_fraction", 0, 1)
    so_far = record.directions.count(axis=1).cumsum()
    return int(so_far.searchsorted(train_fraction * so_far.iloc[-1], side="right"))


def _issued(method: Any, record: Record, split: int, horizons: list[int]) -> Iterator[Issue]:
    if isinstance(method, DirectionForecaster):
        model = clone(method).set_params(horizons=horizons).fit(*record.rows(slice(split)))
        yield from estimator.issued(model, record)
        return
    means, shape = method(record, split, horizons), (*record.directions.shape, len(horizons))
    if np.shape(means) != shape:
        raise ValueError(f"a baseline must return shape {shape}, not {np.shape(means)}")
    length = np.clip(np.nan_to_num(np.abs(means)), 1e-12, None)
    fields = means * (concentration(np.minimum(length, 0.99)) / length)
    for j in range(shape[1]):
        readings = estimator.blurred(record.directions.iloc[:split, j])
        for h, x in zip(horizons, fields[:, j].T, strict=True):
            rows = np.flatnonzero(np.isfinite(x[: split - h]) & (readings[h:] != 0))
            yield j, h, x, tempered.calibrate(x[rows], readings[rows + h], h), False


def _scored(x: Complex, seen: Real, shares: Real) -> dict[str, Real]:
    """Forecasts with the fields ``x``, beside what was ``seen``: the columns of a hindcast."""
    error = np.abs(wrap(seen - np.angle(x)))
    part = {"direction": from_radians(np.angle(x), "degrees")}
    part |= {f"half{p}": np.rad2deg(tempered.half_width(x, shares, p / 100)) for p in (50, 90)}
    part |= {"error": np.rad2deg(error), "nll": -tempered.log_density(x, seen, shares)}
    return part | {"level": tempered.arc_level(x, error, shares)}


def hindcast(
    directions: Any,
    speeds: Any = None,
    horizons: Sequence[int] = (1, 3, 6, 12),
    *,
    train_fraction: float = 0.75,
    methods: Methods | None = None,
    guidance: Any = None,
    guidance_speeds: Any = None,
) -> pd.DataFrame:
    """Every forecast behind :func:`~dubmrepro.backtest`.

    Parameters
    ----------
    directions, speeds, horizons, train_fraction, methods, guidance, guidance_speeds
        As for :func:`~dubmrepro.backtest`.

    Returns
    -------
    pandas.DataFrame
        A row per ``method``, ``horizon``, ``station`` and ``time`` forecast for. It has the
        ``direction``, its ``error`` and the half-widths ``half50`` and ``half90`` in degrees,
        ``nll``, and the ``level`` of the narrowest arc that would have covered the outcome. With
        guidance, ``guided`` says whether there was any for that station and time.
    """
    record = as_record(directions, speeds, guidance, guidance_speeds)
    table, horizons = record.directions, estimator.check_horizons(horizons)
    split, reach = training_rows(record, train_fraction), max(horizons)
    learnt, left = table.iloc[reach:split].count(), table.iloc[split + reach - 1 :].count()
    if not (scored := (learnt >= MIN_READINGS) & (left >= MIN_TARGETS)).any():
        need = f"a station needs {MIN_READINGS} directions to learn from and {MIN_TARGETS} to score"
        cause = f"{need}, and these {len(table)} rows give at most {learnt.max()} and {left.max()}"
        raise ValueError(f"the record is too short to backtest {reach} steps ahead: {cause}")
    fixed = {"persistence": persistence, "climatology": climatology}
    fixed |= {} if guidance is None else {"guidance": _raw_guidance}
    chosen = {"dubm": DirectionForecaster(), **fixed, **(methods or {})} | fixed
    angles, parts = np.deg2rad(table.to_numpy()), []
    for m, method in enumerate(chosen.values()):
        for j, h, fields, shares, _ in _issued(method, record, split, horizons):
            # The first forecast is issued at the last training row, so none has seen its future.
            rows = np.flatnonzero(np.isfinite(units.lag(fields, h) * angles[:, j]) & scored.iloc[j])
            rows = rows[rows >= split - 1 + h]
            part = {"method": m, "horizon": h, "station": j, "time": table.index[rows]}
            part |= _scored(fields[rows - h], angles[rows, j], shares)
            part |= {} if guidance is None else {"guided": record.guided(j, 0)[0][rows] != 0}
            parts.append(pd.DataFrame(part))
    result = pd.concat(parts).sort_values(["method", "horizon", "station", "time"])
    result["method"] = pd.Categorical.from_codes(result["method"], list(chosen))
    result["station"] = pd.Categorical.from_codes(result["station"], table.columns)
    if (counts := result["method"].value_counts()).nunique() > 1:
        raise ValueError(f"{counts.idxmin()!r} gave no forecast for some of the targets")
    return result.reset_index(drop=True)


def summarise(forecasts: pd.DataFrame, against: str = "persistence") -> pd.DataFrame:
    """The scores of a :func:`hindcast`, pooled over times and stations.

    Errors come in spells, so each interval is Student's, over the mean gains in 3 to 12 blocks of
    time that hold equally many targets.

    Parameters
    ----------
    forecasts : pandas.DataFrame
        What :func:`hindcast` returned, or those of its rows that concern some times or stations.
    against : str
        The method that gains are measured from. They are NaN if it has no rows.

    Returns
    -------
    pandas.DataFrame
        As :func:`~dubmrepro.backtest` returns.
    """
    keys, cases = ["method", "horizon"], forecasts.rename(columns={"error": "mae"})
    cases = cases.assign(**{f"coverage{p}": cases["mae"] <= cases[f"half{p}"] for p in (50, 90)})
    groups = cases.groupby(keys, observed=True)
    columns = [k for k in ("mae", "nll", "coverage50", "coverage90", "guided") if k in cases]
    scores = groups[columns].mean().assign(targets=groups.size())
    n_blocks = groups["time"].transform("nunique") // (_SPELL + 4 * cases["horizon"])
    block = np.ceil(groups["time"].rank(pct=True) * n_blocks.clip(*_BLOCKS))
    blocks = cases.groupby([*keys, block], observed=True)[["mae", "nll"]].mean()
    for score in ("mae", "nll"):
        spread = _gains(blocks[score], against).groupby(keys, observed=True)
        margin = stdtrit(spread.count() - 1, 0.975) * spread.sem()
        for end, side in (("", 0), ("_low", -1), ("_high", 1)):
            scores[f"{score}_gain{end}"] = _gains(scores[score], against) + side * margin
    return scores.reset_index().astype({"method": str})


def _gains(means: pd.Series, against: str) -> pd.Series:
    rival = means[means.index.get_level_values("method") == against].droplevel("method")
    return rival.reindex(means.index.droplevel("method")).to_numpy() - means


def backtest(
    directions: Any, speeds: Any = None, horizons: Sequence[int] = (1, 3, 6, 12), **options: Any
) -> pd.DataFrame:
    """Compare the forecaster with simple baselines, on the same later readings.

    Every reading with a direction is a target, whatever was known when it was forecast, unless
    its vane was stuck. A station with under 40 directions to learn from, or 10 to be scored on,
    is only an input.

    Parameters
    ----------
    directions, speeds : DataFrame of shape (times, stations)
        As :func:`~dubmrepro.read_directions` returns them. Speeds are optional.
    horizons : int or sequence of int
        In steps of the record's grid.
    **options
        Any of these, by name, as :func:`~dubmrepro.tasks.backtest.hindcast` takes them:

        - ``train_fraction``: the share of the directions to learn from, by default the first 0.75.
        - ``methods``: a dict of further methods by name. Each is a
          :class:`~dubmrepro.DirectionForecaster`, or a function with the signature that
          :func:`~dubmrepro.tasks.backtest.persistence` describes.
        - ``guidance``, ``guidance_speeds``: as for :meth:`dubmrepro.DirectionForecaster.fit`. They
          add the method ``"guidance"``: the weather model's own direction, and persistence where
          it has none.

    Returns
    -------
    pandas.DataFrame
        A row per ``method`` and ``horizon``. The methods are ``"dubm"``, ``"persistence"``,
        ``"climatology"`` and any others.

        - ``mae``: the mean error in degrees.
        - ``nll``: the mean negative log density, per radian.
        - ``coverage50``, ``coverage90``: the shares of the outcomes that the arcs covered.
        - ``targets``: their number. With guidance, ``guided`` is the share that it covered.
        - ``mae_gain``, ``nll_gain``: persistence's score minus this one, so positive is better.
          With the suffixes ``_low`` and ``_high``, the ends of their 95% intervals.

    Examples
    --------
    A baseline of your own, which knows that this wind veers by 7° a step:

    >>> import numpy as np
    >>> from dubmrepro import backtest
    >>> def veering(record, split, horizons):
    ...     return 0.9 * record.states[:, :, None] * np.exp(1j * np.deg2rad(7) * np.array(horizons))
    >>> scores = backtest(7.0 * np.arange(400) % 360, horizons=[2], methods={"veering": veering})
    >>> scores.set_index("method")["mae"].round()[["persistence", "veering"]].tolist()
    [14.0, 0.0]
    """
    return summarise(hindcast(directions, speeds, horizons, **options))
