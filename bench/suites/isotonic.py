"""Isotonic regression: fitting, predicting, and the function on sequences."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.optimize
import sklearn.isotonic
from scipy.special import expit

import nativeml
from bench import Case, Peer

SIZES = {
    "100": 100,
    "1k": 10**3,
    "10k": 10**4,
    "100k": 10**5,
    "1M": 10**6,
    "10M": 10**7,
}


def make_scores(kind: str, size: int) -> tuple[Any, Any, Any]:
    """A classifier's scores, the labels, and weights or None."""
    rng = np.random.default_rng(41)
    x = chance = rng.random(size)
    if kind in ("skewed", "float32"):  # Overconfident: piled up near 0 and 1.
        margin = rng.normal(0, 2.5, size)
        x, chance = expit(2 * margin), expit(margin)
    if kind == "float32":
        x = x.astype(np.float32)
    elif kind == "tied":  # The votes of a hundred trees.
        x = chance = rng.beta(0.5, 0.5, size).round(2)
    elif kind.startswith("sorted"):
        x.sort()
    y = x**2 if kind.endswith("noise-free") else (rng.random(size) < chance).astype(int)
    return x, y, rng.exponential(size=size) if kind == "weighted" else None


def fit_ours(x: Any, y: Any, weights: Any) -> Any:
    return nativeml.IsotonicRegression().fit(x, y, weights)


def fit_sklearn(x: Any, y: Any, weights: Any) -> Any:
    return sklearn.isotonic.IsotonicRegression(out_of_bounds="clip").fit(x, y, weights)


def sort_and_scipy(x: Any, y: Any, _: Any) -> Any:
    order = np.argsort(x)
    return order, scipy.optimize.isotonic_regression(y[order]).x


def close(ours: Any, theirs: Any, *_: Any) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-9, atol=1e-9))


def same_fit(ours: Any, theirs: Any, x: Any, y: Any, weights: Any) -> bool:
    if x.dtype == np.float32:  # scikit-learn pools float32 scores that are only near.
        x = x.astype(np.float64)
        theirs = fit_sklearn(x, y, weights)
    probes = x[:100_000]
    return close(ours.predict(probes), theirs.predict(probes))


def same_as_sorted(ours: Any, theirs: Any, x: Any, *_: Any) -> bool:
    order, fitted = theirs
    return close(ours.predict(x[order]), fitted)


def fit_case(kind: str, label: str) -> Case:
    size = SIZES[label]
    headline = size >= 10**6 and kind in ("uniform", "skewed")
    peers = [Peer("scikit-learn", fit_sklearn, 30 if headline else 10, sorts=True)]
    if headline:
        peers += [
            Peer("argsort + SciPy", sort_and_scipy, 3, same_as_sorted, sorts=True)
        ]
    return Case(
        f"fit {kind} scores, {label} rows",
        partial(make_scores, kind, size),
        fit_ours,
        peers,
        same_fit,
        thread_goal=1.7 if headline and size >= 10**7 else None,
    )


def regression_case(name: str, draw: Callable[..., Any], label: str) -> Case:
    """A measured feature and a continuous target, rather than scores and labels."""

    def make() -> tuple[Any, ...]:
        x = draw(np.random.default_rng(28), size=SIZES[label])
        return x, np.arcsinh(x) + noise(len(x)), None

    peer = Peer("scikit-learn", fit_sklearn, 2, sorts=True)
    return Case(
        f"fit {name} regression, {label} rows", make, fit_ours, [peer], same_fit
    )


FEATURES = {
    "normal": np.random.Generator.standard_normal,
    "heavy-tailed": np.random.Generator.standard_cauchy,
}

#: Features that are hard to bucket, as functions of uniform numbers.
AWKWARD: dict[str, Callable[[Any], Any]] = {
    "nested clusters": lambda u: 0.3 + 0.5 ** (50 * u),
    "values of every scale": lambda u: (
        np.sign(u - 0.5) * 10.0 ** (1200 * abs(u - 0.5) - 300)
    ),
    "far outliers": lambda u: np.where(abs(u - 0.5) < 0.49, u, 1e300 * (u - 0.5)),
}


def awkward_case(kind: str, label: str) -> Case:
    """With no noise every row must be sorted; the time a row should stay level."""

    def make() -> tuple[Any, ...]:
        x = AWKWARD[kind](np.random.default_rng(41).random(SIZES[label]))
        return x, np.arcsinh(x), None

    peer = Peer("argsort + SciPy", sort_and_scipy, sorts=True)
    return Case(f"fit {kind}, {label} rows", make, fit_ours, [peer], same_as_sorted)


def predict_case(name: str, kind: str, shape: Callable[[Any], Any], goal: int) -> Case:
    def make() -> tuple[Any, ...]:
        x, y, _ = make_scores(kind, 2 * 10**6)
        train = x[: 10**6], y[: 10**6], None
        return fit_ours(*train), fit_sklearn(*train), shape(x[10**6 :])

    peer = Peer("scikit-learn", lambda _, model, x: model.predict(x), goal)
    return Case(name, make, lambda model, _, x: model.predict(x), [peer], close)


def one_row_frame(x: Any) -> Any:
    import pandas as pd

    return pd.DataFrame({"score": x[:1]})


def noise(*shape: int) -> Any:
    return np.random.default_rng(41).normal(size=shape)


#: Sequences as functions of the position.
PATTERNS: dict[str, Callable[[Any], Any]] = {
    "noisy": lambda i: np.log1p(i) + noise(len(i)),
    "slightly noisy": lambda i: i + noise(len(i)),
    "nearly rising": lambda i: i + 0.4 * noise(len(i)),
    "rising": lambda i: i,
    "falling": lambda i: -i,
    "constant": np.ones_like,
    "zigzag": lambda i: i - 3 * (i % 2),
    "falling zigzag": lambda i: -i - 3 * (i % 2 == 0),
    "sawtooth": lambda i: i % 100,
    "up and down": lambda i: np.minimum(i, len(i) - i),
    "rising to a cliff": lambda i: np.append(i[:-1], -1e13),
}


def scipy_fit(y: Any) -> Any:
    return scipy.optimize.isotonic_regression(y).x


def sequence_case(pattern: str) -> Case:
    return Case(
        f"function, 1M {pattern} values",
        lambda: (PATTERNS[pattern](np.arange(1e6)),),
        nativeml.isotonic_regression,
        [Peer("SciPy", scipy_fit, 4 if pattern == "noisy" else 1)],
        close,
    )


def batch_case(count: int, length: int) -> Case:
    return Case(
        f"batch of {count} sequences of {length}",
        lambda: (np.linspace(0, 3, length) + noise(count, length),),
        partial(nativeml.isotonic_regression, axis=1),
        [Peer("loop over SciPy", lambda y: np.array(list(map(scipy_fit, y))), 5)],
        close,
    )


def diagnostics_median(y: Any) -> Any:
    from model_diagnostics._utils.isotonic import isotonic_regression

    return isotonic_regression(y, functional="quantile", level=0.5)[0]


def same_absolute_error(ours: Any, theirs: Any, y: Any) -> bool:
    """The optimum is not unique, so compare the losses."""
    rises = (np.diff(ours) >= 0).all()
    return rises and close(np.abs(ours - y).sum(), np.abs(theirs - y).sum())


def quantile_case(label: str) -> Case:
    return Case(
        f"median of {label} noisy values",
        lambda: (PATTERNS["noisy"](np.arange(SIZES[label])),),
        partial(nativeml.isotonic_regression, quantile=0.5),
        [
            Peer(
                "model-diagnostics",
                diagnostics_median,
                10,
                requires="model_diagnostics._utils.isotonic",
            )
        ],
        same_absolute_error,
    )


KINDS = (
    "uniform",
    "skewed",
    "float32",
    "tied",
    "weighted",
    "sorted",
    "noise-free",
    "sorted noise-free",
)

CASES = [
    *(fit_case(kind, label) for kind in KINDS for label in SIZES),
    *(
        regression_case(name, draw, label)
        for name, draw in FEATURES.items()
        for label in ("10k", "1M")
    ),
    *(awkward_case(kind, label) for kind in AWKWARD for label in ("100k", "1M")),
    predict_case("predict 1M uniform scores", "uniform", np.asarray, 10),
    predict_case("predict 1M skewed scores", "skewed", np.asarray, 10),
    predict_case("predict one row of an array", "skewed", lambda x: x[:1], 15),
    predict_case("predict one row of a dataframe", "skewed", one_row_frame, 5),
    *map(sequence_case, PATTERNS),
    batch_case(50_000, 20),
    batch_case(1_000, 1_000),
    batch_case(100, 10_000),
    *map(quantile_case, ("100", "10k")),
]
