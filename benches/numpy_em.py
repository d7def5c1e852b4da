"""The pure NumPy baseline: EM as matrix products, with no work repeated between steps."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
FLOOR = 1e-6


class Problem:
    """The observed copies of each allele, zero where a call is missing or hidden."""

    def __init__(self, g: NDArray[np.integer], observed: NDArray[np.bool_], dtype: str = "float64") -> None:
        self.second = np.where(observed, g, 0).astype(dtype)
        self.first = np.where(observed, 2 - g, 0).astype(dtype)
        self.f, self.a = np.empty_like(self.first), np.empty_like(self.first)

    def step(self, q: Array, p: Array) -> tuple[Array, Array]:
        f = np.clip(np.matmul(q, p, out=self.f), FLOOR, 1 - FLOOR, out=self.f)
        a = np.divide(self.second, f, out=self.a)
        b = np.divide(self.first, np.subtract(1, f, out=f), out=f)
        second, first = p * (q.T @ a), (1 - p) * (q.T @ b)
        q = q * (a @ p.T + b @ (1 - p).T)
        return q / q.sum(axis=1, keepdims=True), np.clip(second / (second + first), FLOOR, 1 - FLOOR)

    def fit(self, q: Array, p: Array, steps: int) -> tuple[Array, Array]:
        q, p = q.astype(self.f.dtype), p.astype(self.f.dtype)
        for _ in range(steps):
            q, p = self.step(q, p)
        return q, p

    def log_likelihood(self, q: Array, p: Array) -> float:
        f = np.clip(q @ p, FLOOR, 1 - FLOOR)
        constant = np.log(2) * np.count_nonzero(self.second == 1)
        return float(np.sum(self.second * np.log(f) + self.first * np.log1p(-f)) + constant)
