"""The baseline for the sampler: a vectorised NumPy sweep of the admixture model, with fixed alpha."""

import numpy as np


class Chain:
    def __init__(self, counts: np.ndarray, n_alleles: np.ndarray, q: np.ndarray) -> None:
        """`counts` is alleles x individuals."""
        rows, owners = np.nonzero(counts)
        self.rows, self.owners = (np.repeat(x, counts[rows, owners]) for x in (rows, owners))
        self.starts, self.n_alleles = np.cumsum(n_alleles) - n_alleles, n_alleles
        self.q = np.ascontiguousarray(q.T, np.float32)
        self.p = np.ones((q.shape[1], len(counts)), np.float32)
        self.random = np.random.default_rng(1)

    def sweep(self, alpha: float = 0.05) -> np.ndarray:
        """Draws origins, frequencies and ancestry, and returns each individual's log-likelihood."""
        (k, n), n_rows = self.q.shape, self.p.shape[1]
        running = self.q.take(self.owners, axis=1)
        running *= self.p.take(self.rows, axis=1)
        for cluster in range(1, k):
            running[cluster] += running[cluster - 1]
        marks = self.random.random(len(self.rows), np.float32) * running[-1]
        origins = (running[:-1] < marks).sum(axis=0, dtype=np.uint8).astype(np.intp)
        p = self.random.standard_gamma(1 + np.bincount(origins * n_rows + self.rows, minlength=k * n_rows))
        q = self.random.standard_gamma(alpha + np.bincount(origins * n + self.owners, minlength=k * n))
        p, q = p.reshape(k, -1), q.reshape(k, -1)
        p /= np.repeat(np.add.reduceat(p, self.starts, axis=1), self.n_alleles, axis=1)
        self.p, self.q = p.astype(np.float32), (q / q.sum(axis=0)).astype(np.float32)
        return np.bincount(self.owners, np.log(running[-1]), n)
