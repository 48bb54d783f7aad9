"""From a formula's text to its terms.

formulaic expands the operators, and sees only stand-ins for the factors. Left to itself it would mistake
brackets in quoted text, rewrite code around backticks, and miss a response inside a transform.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from bisector.data.formula.expression import QUOTED, Expression, normal_form
from bisector.foundations.validation import listed, position_of

# A factor's text, and its kind: "lookup" for a column's name, "python" for code, "literal" for a number.
Factor: TypeAlias = tuple[str, str]
Side: TypeAlias = list[list[Factor]]

_MASK = re.compile(r"__quoted(\d+)__")
# formulaic makes each product of terms before it drops the repeated ones. So many take it about 20 seconds.
_MOST_PRODUCTS = 2_000_000


def parse(
    text: str, columns: Sequence[Any], intercept: bool, taken: Collection[str]
) -> tuple[Side | None, Side]:
    """The terms on the left, if there is a left side, and on the right. The intercept is the literal 1."""
    from formulaic.errors import FormulaicError

    numbers: dict[Factor, int] = {}

    def stand_in(factor: Factor) -> str:
        return f"v{numbers.setdefault(factor, len(numbers))}"

    labels = {str(column): column for column in columns}
    try:
        written = " ".join(word if isinstance(word, str) else stand_in(word) for word in _words(text))
        for name, kind in numbers:
            if kind == "lookup" and name not in labels:
                position_of("it", name, list(labels))
        _check_operators(written)
        before, _, after = written.rpartition("~")
        left = [term for term in _expand(before, [], list(numbers), "none") if term != [("1", "literal")]]
        busy = {name for term in left for f in term for name in Expression(*f, labels).columns}.union(taken)
        others = [stand_in((name, "lookup")) for name, label in labels.items() if label not in busy]
        right = _expand(after if intercept else f"{after} - 1", others, list(numbers), "degree")
        if both := [term for term in left if term in right]:
            raise ValueError(f"the response {':'.join(text for text, _ in both[0])} is on the right side too")
        return left or None, right
    except (FormulaicError, SyntaxError) as error:
        factors = list(numbers)
        cause = str(error).splitlines()[0]
        raise ValueError(re.sub(r"`v(\d+)`", lambda match: f"`{factors[int(match[1])][0]}`", cause)) from None


def _words(text: str) -> list[str | Factor]:
    """The factors, and as text the operators, brackets and numbers between them."""
    from formulaic.parser.algos.tokenize import tokenize

    quoted, places = QUOTED.findall(text), itertools.count()
    tokens: list[tuple[str, str]] = []
    for token in tokenize(QUOTED.sub(lambda _: f"__quoted{next(places)}__", text)):
        word, kind = token.token, token.kind.value if token.kind else ""
        if re.match(r"\.\w", word) and tokens and tokens[-1][1] == "python":  # as in log(z).clip(0, 1)
            tokens[-1] = f"({tokens[-1][0]}){word}", "python"
        else:
            tokens.append((word, kind))
    words: list[str | Factor] = []
    for word, kind in tokens:
        restored = _MASK.sub(lambda match: quoted[int(match[1])], word)
        if kind not in ("name", "python"):
            words.append(f"%{word}%" if word.isalpha() else word)
        elif kind == "name" and restored == word:
            words.append((word, "lookup"))
        elif not _MASK.fullmatch(word):
            words.append((normal_form(restored), "python"))
        elif restored.startswith("`"):
            words.append((restored[1:-1], "lookup"))
        else:
            raise ValueError(f"{restored} is no term; a column's name is quoted with backticks")
    return words


def _check_operators(written: str) -> None:
    """Refuses what looks like arithmetic, and would be dropped in silence."""
    if "|" in written or written.count("~") > 1:
        raise ValueError("it has several parts; '|' and a second '~' have no meaning here")
    if others := re.sub(r"v\d+|[+:()]", "", written.rpartition("~")[0]).split():
        raise ValueError(
            f"the left side has {listed(others)}, but only + may join responses; "
            "write arithmetic inside I(), as in I(a - b)"
        )
    if re.search(r"v\d+ (\*\*|\^)", written):
        raise ValueError("** and ^ cross the terms of a sum; for a power, write I(x**2)")


def _expand(written: str, others: list[str], factors: list[Factor], ordering: str) -> Side:
    """`others` are what a dot stands for."""
    from formulaic import Formula

    _check_products(written, len(others))
    terms: Any = Formula(written, _ordering=ordering, _context={"__formulaic_variables_available__": others})
    names = ([str(factor.expr) for factor in term.factors] for term in terms)
    return [[factors[int(name[1:])] if name[0] == "v" else (name, "literal") for name in t] for t in names]


def _check_products(written: str, n_others: int) -> None:
    from formulaic.parser import DefaultFormulaParser

    if not re.search(r"[*:^]", written):
        return
    nodes: list[Any] = [DefaultFormulaParser().get_ast(written)]
    for node in nodes:  # A long sum is nested too deeply for recursion.
        nodes.extend(getattr(node, "args", []))
    counts: dict[int, float] = {}
    for node in reversed(nodes):
        symbol = node.operator.symbol if hasattr(node, "operator") else ""
        sizes = [counts[id(argument)] for argument in getattr(node, "args", [])]
        if symbol in ("**", "^") and str(node.args[1]).isdigit():
            count = sizes[0] ** min(int(str(node.args[1])), 32)
        elif symbol in ("*", ":"):
            count = math.prod(sizes) + (sum(sizes) if symbol == "*" else 0)
        else:
            count = n_others if symbol == "." else max(sum(sizes), 1)
        if count > _MOST_PRODUCTS:
            raise ValueError(f"it makes over {_MOST_PRODUCTS:,} products of terms; cross fewer of them")
        counts[id(node)] = count
