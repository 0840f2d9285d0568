"""A tree as one rule for each leaf, and the route of one row through it."""

from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_series

from nativeml._input.table import Compressed
from nativeml._params import check_parameters
from nativeml.export._conditions import Condition, write_number
from nativeml.export._phrases import Phrases
from nativeml.export._text import RULES, margin, write_outcomes
from nativeml.export._view import TreeView, records
from nativeml.tree._nodes import MISSING_SPREAD

_RULES = {"decimals": RULES["decimals"]}


class Rule(NamedTuple):
    """What a row must satisfy to reach a leaf, and what it gets there."""

    #: The node's number, as ``apply`` gives it.
    leaf: int
    #: One condition for each feature tested on the way.
    conditions: tuple[str, ...]
    #: The number of training rows at the leaf.
    n_samples: int
    #: Their share of the training weight.
    support: float
    #: The class or number; a tuple of them for several outputs.
    prediction: Any
    #: The share of that class at the leaf, likewise; None for regression.
    probability: Any


def export_rules(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    decimals: int | None = None,
) -> list[Rule]:
    """Return one rule for each leaf, with repeated tests of a feature merged.

    A row satisfies exactly one rule. In ID3 and C4.5 trees it may satisfy none, if it
    has a missing value or an unseen category: `export_path` shows what happens then.

    Parameters
    ----------
    decision_tree : estimator
        A fitted CART, ID3 or C4.5 tree.
    feature_names, class_names : array-like, default=None
        Replace the names that the tree was fitted with.
    decimals : int, default=None
        Rounds the thresholds as in `export_text`. None keeps them exact.

    Returns
    -------
    list of Rule
        Named tuples, which pandas and polars take as the rows of a dataframe.

    Examples
    --------
    >>> from nativeml import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1], [2], [4], [8]], list("aaba"))
    >>> for rule in export_rules(model, feature_names=["x"]):
    ...     print(rule.conditions, rule.support, rule.prediction)
    ('x <= 3.0',) 0.5 a
    ('3.0 < x <= 6.0',) 0.25 b
    ('x > 6.0 or missing',) 0.25 a
    """
    check_parameters("export_rules", locals(), _RULES)
    view = TreeView(decision_tree, feature_names, class_names)
    nodes = view.nodes
    leaves = np.flatnonzero(nodes.n_children == 0)
    weight = nodes.weighted_n_node_samples
    shares = nodes.value[leaves].max(axis=2).T.tolist()
    columns = (
        leaves.tolist(),
        _write_conditions(Phrases(view, view.within(None), decimals)),
        nodes.n_node_samples[leaves].tolist(),
        (weight[leaves] / weight[0]).tolist(),
        _by_row(view.predictions(leaves)),
        [None] * len(leaves) if view.classes is None else _by_row(shares),
    )
    return list(records(Rule, *columns))


def _by_row(outputs: list[list[Any]]) -> list[Any]:
    return outputs[0] if len(outputs) == 1 else list(zip(*outputs, strict=True))


def _write_conditions(phrases: Phrases) -> list[tuple[str, ...]]:
    # What is known of each feature on the way down, with its wording.
    known: dict[int, Condition] = {}
    texts: dict[int, str] = {}
    # For each step of the way, what was known of its feature before.
    steps: list[tuple[int, Condition | None, str]] = []
    rules = []
    for _, _, depth, condition, is_leaf in phrases.view.walk():
        if condition is not None:
            while len(steps) >= depth:
                feature, before, text = steps.pop()
                if before is None:
                    del known[feature], texts[feature]
                else:
                    known[feature], texts[feature] = before, text
            feature = condition.feature
            before = known.get(feature)
            steps.append((feature, before, texts.get(feature, "")))
            known[feature] = condition = condition & before if before else condition
            texts[feature] = phrases.condition(condition, phrases.name(feature))
        if is_leaf:
            rules.append(tuple(texts.values()))
    return rules


def export_path(
    decision_tree: Any,
    row: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    decimals: int | None = 2,
) -> str:
    """Explain one prediction by the tests that the row passes on its way down.

    Parameters
    ----------
    decision_tree : estimator
        A fitted CART, ID3 or C4.5 tree.
    row : array-like of shape (1, n_features) or (n_features,)
        One row, in any form that ``predict`` takes, or its values in order.
    feature_names, class_names, decimals
        As in `export_text`.

    Returns
    -------
    str
        Where C4.5 sends a missing value down several branches, all are shown, each
        with its share of the row.

    Examples
    --------
    >>> from nativeml import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1], [2], [4], [8]], list("aaba"))
    >>> print(export_path(model, [5], feature_names=["x"]), end="")
    |--- x > 3.00 or missing (x is 5.0)
    |   |--- x <= 6.00 (x is 5.0)
    |   |   |--- class: b
    """
    check_parameters("export_path", locals(), _RULES)
    view = TreeView(decision_tree, feature_names, class_names)
    values = _read_row(view, row, type(decision_tree).__name__)
    steps = _follow(view, values)
    phrases = Phrases(view, np.array([step.node for step in steps]), decimals)

    def seen(feature: int) -> str:
        return f"{phrases.name(feature)} is {phrases.value(feature, values[feature])}"

    lines = []
    for node, condition, share, is_end in steps:
        depth = view.nodes.links.depth[node]
        if condition is not None:
            test = phrases.condition(condition, phrases.name(condition.feature))
            lines.append(f"{margin(depth - 1)}{test} ({seen(condition.feature)})")
        if is_end:
            line = margin(depth) + write_outcomes(view, [node], decimals)[0]
            if view.nodes.n_children[node]:
                line += f" (no branch: {seen(view.nodes.feature[node])})"
            if share < 1:
                line += f" (share {write_number(share, decimals)})"
            lines.append(line)
    return "\n".join(lines) + "\n"


class _Step(NamedTuple):
    node: int
    condition: Condition | None
    share: float
    is_end: bool


def _follow(view: TreeView, values: list[float]) -> list[_Step]:
    """Return the nodes that a row reaches, in preorder."""
    nodes, weight = view.nodes, view.nodes.weighted_n_node_samples
    steps = []
    waiting: list[tuple[int, Condition | None, float]] = [(0, None, 1.0)]
    while waiting:
        node, condition, share = waiting.pop()
        branches = view.branches(node) if nodes.n_children[node] else []
        taken = [
            (child, test, share)
            for child, test in branches
            if test.holds(values[test.feature])
        ]
        if not taken and nodes.missing_branch[node] == MISSING_SPREAD:
            taken = [
                (child, test, share * weight.item(child) / weight.item(node))
                for child, test in branches
                if weight[child]
            ]
        steps.append(_Step(node, condition, share, not taken))
        waiting += reversed(taken)
    return steps


def _read_row(view: TreeView, row: Any, owner: str) -> list[float]:
    if is_pandas_series(row):
        row = row.to_frame().T
    elif len(row.shape if hasattr(row, "shape") else np.shape(row)) == 1:
        row = [list(row)]
    values, n_rows, _ = view.schema.read(row, owner)
    if n_rows != 1:
        raise ValueError(f"Expected one row, got {n_rows}.")
    if not isinstance(values, Compressed):
        return list(np.ravel(values).tolist())
    dense = np.zeros(view.nodes.n_features)
    dense[values.indices] = values.values
    return list(dense.tolist())
