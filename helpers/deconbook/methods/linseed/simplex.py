"""Fit a simplex of least volume around a cloud of points, by SISAL."""

from dataclasses import dataclass

import numpy as np

_ITERATIONS = 100
_PROXIMITY = 1e-6
# The original has no limit on either loop, and can stay in them for ever.
_MOST_PASSES = 100
_MOST_HALVINGS = 50


@dataclass(frozen=True, eq=False)
class Projection:
    """Genes as points in the plane that holds a simplex of k corners.

    Attributes
    ----------
    centre
        The mean gene, over samples.
    basis
        Samples × k, orthonormal.
    coordinates
        k × genes.
    """

    centre: np.ndarray
    basis: np.ndarray
    coordinates: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, corners: int) -> Projection:
        """Project genes × samples on their first ``corners - 1`` principal directions."""
        centre = points.mean(axis=0)
        directions = np.linalg.svd(points - centre, full_matrices=False).Vh[: corners - 1].T
        normal = centre - directions @ (directions.T @ centre)
        height = np.linalg.norm(normal)
        coordinates = np.vstack([(points @ directions).T, np.full(len(points), height)])
        return cls(centre, np.column_stack([directions, normal / height]), coordinates)

    def non_negative_corners(self, corners: np.ndarray) -> np.ndarray:
        """Express corners over the samples, and draw them towards the centre until no entry is negative."""
        corners = self.basis @ corners
        if corners.min() >= 0:
            return corners
        inward = self.centre[:, None] - corners
        needed = np.divide(-corners, inward, out=np.zeros_like(corners), where=corners < 0)
        return corners + inward * (needed.max(axis=0) + 1e-5)


def starting_corners(coordinates: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Choose extreme points along random directions, and spread them so that they enclose the rest."""
    count = len(coordinates)
    rotated = np.linalg.eigh(coordinates @ coordinates.T).eigenvectors[:, ::-1].T @ coordinates
    rotated /= rotated.mean(axis=1) @ rotated
    chosen: list[int] = []
    for _ in range(count):
        span = rotated[:, chosen] if chosen else np.eye(count)[:, -1:]
        direction = generator.random(count)
        direction -= span @ np.linalg.lstsq(span, direction)[0]
        chosen.append(int(np.abs(direction @ rotated).argmax()))
    corners = coordinates[:, chosen]
    return corners + count * (corners - corners.mean(axis=1, keepdims=True))


def sisal(coordinates: np.ndarray, start: np.ndarray, penalty: float) -> np.ndarray:
    r"""Minimise $-\ln|\det Q| + \tau \sum \max(-QY, 0)$ over unmixing matrices Q, and give the corners $Q^{-1}$.

    Parameters
    ----------
    coordinates
        The points Y, k × genes.
    start
        The corners to start from, as columns.
    penalty
        τ, the cost of leaving points outside.
    """
    count, size = coordinates.shape
    gram = coordinates @ coordinates.T
    column_sums = np.linalg.solve(gram, coordinates.sum(axis=1))
    coupling = 1000 * count / size
    inverse = np.linalg.inv(_PROXIMITY * np.eye(count) + coupling * gram)
    # Meeting the column sums is centring each column and adding a constant.
    centring = np.eye(count) - 1 / count
    regression = coupling * coordinates.T @ inverse

    def outside(matrix: np.ndarray) -> float:
        return -penalty * np.minimum(matrix @ coordinates, 0).sum()

    unmixing = np.linalg.inv(start)
    target = unmixing @ coordinates
    multiplier = np.zeros_like(coordinates)
    hinge = outside(unmixing)
    for iteration in range(_ITERATIONS):
        anchor = unmixing
        gradient = -np.linalg.inv(unmixing).T
        offset = centring @ (_PROXIMITY * anchor - gradient) @ inverse + column_sums / count
        model = hinge
        for _ in range(_MOST_PASSES):
            before = (unmixing, hinge)
            model_before = model
            for _ in range(3 if iteration < _ITERATIONS - 1 else 99):
                unmixing = offset + centring @ (target @ regression)
                shifted = unmixing @ coordinates - multiplier
                multiplier = (-shifted).clip(0, penalty / coupling)
                target = shifted + 2 * multiplier
            step = unmixing - anchor
            hinge = outside(unmixing)
            model = np.vdot(gradient + _PROXIMITY / 2 * step, step) + hinge
            if model <= model_before:
                break
        ceiling = before[1] - np.linalg.slogdet(before[0]).logabsdet
        for _ in range(_MOST_HALVINGS):
            if hinge - np.linalg.slogdet(unmixing).logabsdet <= ceiling:
                break
            unmixing = (unmixing + anchor) / 2
            hinge = outside(unmixing)
    return np.linalg.inv(unmixing)
