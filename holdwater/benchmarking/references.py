"""The plain ways to compute what the kernels do. Benchmarks time them, and tests compare with them."""

from collections.abc import Hashable, Sequence


def token_rank(first: Sequence[Hashable], second: Sequence[Hashable], k: int) -> float:
    return sum(a == b for a, b in zip(first[:k], second[:k], strict=False)) / k


def token_agreement(first: Sequence[Hashable], second: Sequence[Hashable], k: int) -> float:
    return len(set(first[:k]) & set(second[:k])) / k


def cota(cells: Sequence[Sequence[float]]) -> float:
    rows, columns = [max(row) for row in cells], [max(column) for column in zip(*cells, strict=True)]
    return (sum(rows) + sum(columns)) / (len(rows) + len(columns))
