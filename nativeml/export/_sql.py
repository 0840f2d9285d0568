"""A fitted model as one SQL expression."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from nativeml._input.columns import Kind
from nativeml._params import NONE, Rules, check_parameters, integer, one_of
from nativeml.export._conditions import Condition
from nativeml.export._dialects import DIALECTS, Dialect
from nativeml.export._view import TreeView, feature_name
from nativeml.isotonic import IsotonicRegression
from nativeml.tree._nodes import MISSING_SPREAD, NodeTable

#: Databases limit the depth of an expression. A blend of C4.5's leaves nests as deeply
#: as the tree, and a sum without brackets as deeply as it is long.
_MAX_DEPTH = 50
_MAX_CHAIN = 16
#: Each branch of a blend lists the categories of its test.
_MAX_LISTED = 2_000_000
#: An isotonic curve is searched by nested ``CASE``s of this many branches.
_FAN_OUT = 16

_RULES: Rules = {
    "dialect": (one_of(*DIALECTS),),
    "output": (NONE, integer(0)),
    "missing": (one_of("exact", "null"),),
}


def export_sql(
    model: Any,
    *,
    dialect: Literal["sqlite", "duckdb", "postgresql", "spark"],
    feature_names: Any = None,
    probability_of: Any = None,
    output: int | None = None,
    missing: Literal["exact", "null"] = "exact",
) -> str:
    """Write one SQL expression that predicts exactly what the model does.

    NULL, NaN and unseen categories are missing values, as they are to the model.

    Parameters
    ----------
    model : estimator
        A fitted tree or `IsotonicRegression`.
    dialect : {"sqlite", "duckdb", "postgresql", "spark"}
        The database that will run it.
    feature_names : array-like of str, default=None
        The column of each feature; for an isotonic model, a list of one. By default
        the names from fitting, or ``feature_0``, ``feature_1`` and so on.
    probability_of : label, default=None
        Gives the probability of this class instead of the predicted class.
    output : int, default=None
        Which output to predict, for a tree that has several.
    missing : {"exact", "null"}, default="exact"
        For C4.5, which blends several leaves where a value is missing. "null" gives
        such rows NULL, and is much shorter.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        If the database cannot give the model's predictions. The message says why.

    Examples
    --------
    >>> from nativeml import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
    >>> print(export_sql(model, dialect="sqlite", feature_names=["size"]))
    CASE
      WHEN CAST(`size` AS REAL) > 5.0 THEN 'high'
      ELSE 'low' END
    """
    check_parameters("export_sql", locals(), _RULES)
    if isinstance(model, IsotonicRegression):
        if probability_of is not None:
            raise ValueError("probability_of is for classifiers.")
        return _write_curve(model, DIALECTS[dialect], feature_names)
    view = TreeView(model, feature_names)
    if not (output or 0) < view.nodes.n_outputs or (
        output is None and view.nodes.n_outputs > 1
    ):
        raise ValueError(f"Set output to a number below {view.nodes.n_outputs}.")
    writer = _TreeWriter(view, DIALECTS[dialect], output or 0, probability_of)
    if missing == "null" or not view.uses(MISSING_SPREAD):
        return writer.route()
    return f"COALESCE({writer.route()},\n{writer.blend()})"


class _TreeWriter:
    def __init__(
        self, view: TreeView, sql: Dialect, output: int, probability_of: Any
    ) -> None:
        self.view, self.sql = view, sql
        self.operand = cache(self._operand)
        nodes = view.nodes
        self.values = nodes.value[:, output, : nodes.n_classes[output]]
        #: The classes to choose among; None if the answer is a number.
        self.classes = None if view.classes is None else view.classes[output]
        if probability_of is not None:
            if probability_of not in (self.classes or ()):
                raise ValueError(
                    f"probability_of={probability_of!r} is not a class of this model."
                )
            self.values = self.values[:, [(self.classes or []).index(probability_of)]]
            self.classes = None
        self.labels = [sql.constant(label) for label in self.classes or ()]
        names = map(view.name, range(nodes.n_features))
        self.n_named = Counter(map(sql.identity, names))

    def _operand(self, feature: int) -> str:
        name, kind = self.view.name(feature), self.view.kind(feature)
        if self.n_named[self.sql.identity(name)] > 1:
            raise ValueError(
                f"{self.sql.title} cannot tell the column {name!r} from another one. "
                "Give distinct feature_names."
            )
        if kind == Kind.CATEGORY:
            holds = self.view.schema.categories[feature].dtype.kind
            if holds in "iu":
                return self.sql.column(name)
            kind = {"b": Kind.BOOLEAN, "f": Kind.NUMBER}.get(holds, kind)
        return self.sql.operand(name, kind)

    def test(self, condition: Condition) -> str:
        """Write a test that is true where `condition` holds; else false or NULL."""
        feature, missing, low, high, codes = condition
        if codes is not None:
            # A boolean column is read as 0 or 1.
            labels = [
                int(x) if type(x) is bool else x for x in self.view.labels(condition)
            ]
            test = f"IN ({', '.join(map(self.sql.constant, labels))})"
        else:
            sign = "<=" if (low is None) != missing else ">"
            test = f"{sign} {self.sql.constant(high if low is None else low)}"
        test = f"{self.operand(feature)} {test}"
        return f"({test}) IS NOT TRUE" if missing else test

    def route(self) -> str:
        """Follow a row to its one node, or give NULL if it goes down several branches.

        The largest child goes on in the same ``CASE``, so however deep the tree is,
        they nest no deeper than the logarithm of its size.
        """
        if self.classes is None:
            answers = list(map(cache(self.sql.number), self.values[:, 0].tolist()))
        else:
            answers = [self.labels[k] for k in self.values.argmax(axis=1).tolist()]
        nodes = self.view.nodes
        largest = _find_largest_children(nodes)
        # Where missing values take a branch, the largest child needs no test.
        is_tested = nodes.missing_branch[nodes.links.parent] < 0
        is_tested |= largest[nodes.links.parent] != np.arange(nodes.node_count)
        tested = 1 + np.flatnonzero(is_tested[1:])
        texts = map(self.test, self.view.conditions(tested))
        tests = dict(zip(tested.tolist(), texts, strict=True))
        ends, following = nodes.links.subtree_end.tolist(), largest.tolist()

        def write(node: int, indent: str) -> str:
            if not following[node]:
                return answers[node]
            lines = ["CASE"]
            while last := following[node]:
                child = node + 1
                while child < ends[node]:
                    if child != last:
                        answer = write(child, indent + "  ")
                        lines.append(f"WHEN {tests[child]} THEN {answer}")
                    child = ends[child]
                if last in tests:
                    spreads = nodes.missing_branch[node] == MISSING_SPREAD
                    answer = "NULL" if spreads else answers[node]
                    lines.append(f"WHEN ({tests[last]}) IS NOT TRUE THEN {answer}")
                node = last
            return indent.join([*lines, f"ELSE {answers[node]} END"])

        return write(0, "\n  ")

    def blend(self) -> str:
        """Average the leaves that a row reaches, by the shares in which it does."""
        nodes, number = self.view.nodes, self.sql.number
        n_listed = np.diff(nodes.category_start) @ nodes.n_children
        if nodes.max_depth > _MAX_DEPTH or n_listed > _MAX_LISTED:
            raise ValueError(
                "For a missing value C4.5 blends many leaves. This tree is too deep, "
                "or has too many categories, for a database to do so. Prune it, or "
                "pass missing='null'."
            )
        # For each finished subtree, its sum for each column of values; None for zero.
        sums: dict[int, list[str | None]] = {}
        tests = dict(enumerate(self.view.conditions(np.arange(1, nodes.node_count)), 1))
        for node in reversed(range(nodes.node_count)):
            if not nodes.n_children[node]:
                sums[node] = [
                    number(x) if x else None for x in self.values[node].tolist()
                ]
                continue
            branches = [
                (child, tests[child]) for child in nodes.children(node).tolist()
            ]
            terms = [
                [below and f"{below} * {share}" for below in sums.pop(child)]
                for child, share in self._shares(node, branches)
            ]
            sums[node] = [_write_sum(column) for column in zip(*terms, strict=True)]
        totals = [total or number(0.0) for total in sums[0]]
        if self.classes is None:
            return totals[0]
        # Like the model, give the first class any tie that rounding has disturbed.
        scores = [f"{s} * {number(1 - k * 1e-12)}" for k, s in enumerate(totals)]
        return self.sql.choose(scores, self.labels)

    def _shares(
        self, node: int, branches: list[tuple[int, Condition]]
    ) -> list[tuple[int, str]]:
        """Return the children, each with the part of a row that it gets from `node`.

        The largest comes first, where its brackets cost a parser least.
        """
        nodes = self.view.nodes
        weight, first = nodes.weighted_n_node_samples, branches[0][1]
        known = f"{self.operand(first.feature)} IS NOT NULL"
        if first.codes is not None:
            codes = frozenset().union(*(test.codes or () for _, test in branches))
            known = self.test(first._replace(codes=codes))
        branches.sort(key=lambda branch: branch[0] - nodes.links.subtree_end[branch[0]])
        return [
            (
                child,
                f"CASE WHEN {self.test(condition)} THEN 1 WHEN {known} THEN 0 ELSE "
                f"{self.sql.number(weight.item(child) / weight.item(node))} END",
            )
            for child, condition in branches
        ]


def _find_largest_children(nodes: NodeTable) -> NDArray[np.intp]:
    """Return each node's largest child, the first of equals; 0 at leaves."""
    children = np.arange(1, nodes.node_count)
    parents, sizes = nodes.links.parent[1:], nodes.links.subtree_end[1:] - children
    ranked = children[np.lexsort((-sizes, parents))]
    largest = np.zeros(nodes.node_count, np.intp)
    inner = nodes.n_children > 0
    largest[inner] = ranked[nodes.links.child_start[:-1][inner]]
    return largest


def _write_sum(terms: Iterable[str | None]) -> str | None:
    present = list(filter(None, terms))
    if len(present) > _MAX_CHAIN:
        step = -(-len(present) // _MAX_CHAIN)
        return _write_sum(
            _write_sum(present[i : i + step]) for i in range(0, len(present), step)
        )
    return "(" + "\n + ".join(present) + ")" if present else None


def _write_curve(model: IsotonicRegression, sql: Dialect, names: Any) -> str:
    check_is_fitted(model)
    if model.out_of_bounds == "raise":
        raise ValueError(
            "An SQL expression cannot raise an error: set out_of_bounds to 'clip' or "
            "'nan'."
        )
    if names is not None and len(names) != 1:
        raise ValueError(f"feature_names must contain 1 element, got {len(names)}")
    name = feature_name(model) if names is None else str(next(iter(names)))
    x, number = sql.operand(name, Kind.NUMBER), sql.number
    xs, ys = model.X_thresholds_.tolist(), model.y_thresholds_.tolist()

    def piece(i: int) -> str:
        """The curve from knot `i` to the next, by the arithmetic of the kernel."""
        if i + 1 == len(xs) or ys[i] == ys[i + 1] or model.interpolation == "step":
            return number(ys[i])
        width, rise = xs[i + 1] - xs[i], ys[i + 1] - ys[i]
        if not math.isfinite(width * rise):
            raise ValueError(f"The curve overflows in SQL after x = {xs[i]!r}.")
        share = f"({x} - {number(xs[i])}) / {number(width)}"
        clamp = sql.least if rise > 0 else sql.greatest
        return (
            f"{clamp}({number(ys[i])} + {share} * {number(rise)}, {number(ys[i + 1])})"
        )

    def search(start: int, stop: int, indent: str) -> str:
        if stop - start == 1:
            return piece(start)
        step, inner = -(-(stop - start) // _FAN_OUT), indent + "  "
        *starts, last = range(start, stop, step)
        lines = [
            f"WHEN {x} < {number(xs[i + step])} THEN {search(i, i + step, inner)}"
            for i in starts
        ]
        return indent.join(["CASE", *lines, f"ELSE {search(last, stop, inner)} END"])

    inside = f"{x} IS NOT NULL"
    if model.out_of_bounds == "nan":
        low, high = number(float(model.X_min_)), number(float(model.X_max_))
        inside = f"{x} BETWEEN {low} AND {high}"
    curve = search(0, len(xs), "\n    ")
    return (
        f"CASE\n  WHEN ({inside}) IS NOT TRUE THEN NULL\n"
        f"  WHEN {x} <= {number(xs[0])} THEN {number(ys[0])}\n  ELSE {curve} END"
    )
