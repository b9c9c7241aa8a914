"""Linear ν-support-vector regression, solved in the primal."""

import numpy as np

from deconbook.core.kernels import compiled, inner_loop
from deconbook.stats.least_squares import gram_maker


def nu_svr(design: np.ndarray, responses: np.ndarray, nu: np.ndarray) -> np.ndarray:
    r"""Give the weights of a linear ν-SVR with cost 1 (Schölkopf et al. 2000) for each response.

    It minimises $\|w\|^2 / 2 + n\nu\varepsilon + \sum_g \max(0, |b_g - X_g w - w_0| - \varepsilon)$ by Mehrotra's
    interior-point method. There are only K + 2 unknowns, so the time is linear in the number of genes.

    Parameters
    ----------
    design
        Genes × K.
    responses
        Problems × genes.
    nu
        One value between 0 and 1 for each problem.
    """
    genes, types = design.shape
    design = np.column_stack([design, np.ones(genes)])
    grams = gram_maker(design)
    ridge = np.diag([1.0] * types + [1e-10, 1e-10])
    # Three constraints per gene: below the tube's top, above its bottom, and an excess that is not negative.
    # This start satisfies every equation, and the steps keep it so.
    excess = np.abs(responses) + 0.3
    slacks = np.stack([excess - responses, excess + responses, excess], axis=1)
    duals = np.repeat(np.column_stack([nu / 2, nu / 2, 1 - nu])[:, :, None], genes, axis=2)
    # Problems × (three slacks, then their duals) × genes.
    point = np.concatenate([slacks, duals], axis=1)
    steps = np.zeros_like(point)
    gaps = (slacks * duals).mean(axis=(1, 2))
    weights = np.zeros((len(responses), types + 1))
    for _ in range(100):
        moving = np.flatnonzero(gaps >= 1e-9)
        if not len(moving):
            break
        terms = np.empty((3, len(moving), genes))
        sums = np.empty((2, len(moving)))
        # The predictor aims at no gap, and the corrector at a part of the gap that the predictor would leave.
        targets = np.zeros(len(moving))
        for is_predictor in (True, False):
            _condense(point, steps, moving, targets, terms, sums)
            if is_predictor:
                matrix = np.empty((len(moving), types + 2, types + 2))
                matrix[:, :-1, :-1] = grams(terms[0])
                matrix[:, :-1, -1] = matrix[:, -1, :-1] = terms[1] @ design
                matrix[:, -1, -1] = sums[0]
                # Where ν · genes is whole the tube's edges are not unique, and rounding could make this singular.
                matrix += ridge + 1e-14 * matrix * np.eye(types + 2)
            solution = np.linalg.solve(matrix, np.column_stack([terms[2] @ design, sums[1]])[..., None])[..., 0]
            _expand(point, steps, moving, targets, solution[:, :-1] @ design.T, solution[:, -1].copy(), terms[0])
            lengths = 1 / terms[0].max(axis=1, initial=1)
            targets = gaps[moving] * np.maximum(1 - lengths, 0.03) ** 2
        weights[moving] += 0.99 * lengths[:, None] * solution[:, :-1]
        _advance(point, steps, moving, 0.99 * lengths, gaps)
    return weights[:, :types]


@inner_loop
def _gene_terms(point: np.ndarray, steps: np.ndarray, target: float, i: int, g: int) -> tuple[float, ...]:
    """Give, for a gene's three constraints, dual ÷ slack and then the pull of slack · dual towards the target."""
    top = 1 / point[i, 0, g]
    bottom = 1 / point[i, 1, g]
    excess = 1 / point[i, 2, g]
    return (
        point[i, 3, g] * top,
        point[i, 4, g] * bottom,
        point[i, 5, g] * excess,
        (target - steps[i, 0, g] * steps[i, 3, g]) * top - point[i, 3, g],
        (target - steps[i, 1, g] * steps[i, 4, g]) * bottom - point[i, 4, g],
        (target - steps[i, 2, g] * steps[i, 5, g]) * excess - point[i, 5, g],
    )


@compiled
def _condense(
    point: np.ndarray, steps: np.ndarray, moving: np.ndarray, targets: np.ndarray, terms: np.ndarray, sums: np.ndarray
) -> None:
    """Eliminate each gene's own unknowns from the Newton equations, which leaves the weights and the tube's width."""
    for row in range(len(moving)):
        i = moving[row]
        target = targets[row]
        curvature = 0.0
        on_width = 0.0
        for g in range(point.shape[2]):
            top, bottom, excess, top_pull, bottom_pull, excess_pull = _gene_terms(point, steps, target, i, g)
            inverse = 1 / (top + bottom + excess)
            pull = (top_pull + bottom_pull + excess_pull) * inverse
            terms[0, row, g] = (4 * top * bottom + (top + bottom) * excess) * inverse
            terms[1, row, g] = (top - bottom) * excess * inverse
            terms[2, row, g] = top_pull - bottom_pull - (top - bottom) * pull
            curvature += (top + bottom) * excess * inverse
            on_width += top_pull + bottom_pull - (top + bottom) * pull
        sums[0, row] = curvature
        sums[1, row] = on_width


@compiled
def _expand(
    point: np.ndarray,
    steps: np.ndarray,
    moving: np.ndarray,
    targets: np.ndarray,
    shifts: np.ndarray,
    widths: np.ndarray,
    falls: np.ndarray,
) -> None:
    """Fill ``steps``, given the step of each fit and tube. ``falls`` takes each gene's steepest relative fall."""
    for row in range(len(moving)):
        i = moving[row]
        target = targets[row]
        width = widths[row]
        for g in range(point.shape[2]):
            top, bottom, excess, top_pull, bottom_pull, excess_pull = _gene_terms(point, steps, target, i, g)
            pull = top_pull + bottom_pull + excess_pull
            shift = shifts[row, g]
            step = (pull - (top + bottom) * width - (top - bottom) * shift) / (top + bottom + excess)
            fall = _set_steps(point, steps, i, 0, g, step + width + shift, top, top_pull, 0.0)
            fall = _set_steps(point, steps, i, 1, g, step + width - shift, bottom, bottom_pull, fall)
            falls[row, g] = _set_steps(point, steps, i, 2, g, step, excess, excess_pull, fall)


@inner_loop
def _set_steps(
    point: np.ndarray, steps: np.ndarray, i: int, k: int, g: int, step: float, ratio: float, pull: float, fall: float
) -> float:
    """Store the steps of one constraint's slack and dual, and give the steepest relative fall so far."""
    dual_step = pull - ratio * step
    steps[i, k, g] = step
    steps[i, k + 3, g] = dual_step
    # The slack is the dual ÷ ratio, so one division serves both.
    dual_fall = (-dual_step if -dual_step > -step * ratio else -step * ratio) / point[i, k + 3, g]
    return dual_fall if dual_fall > fall else fall


@compiled
def _advance(point: np.ndarray, steps: np.ndarray, moving: np.ndarray, lengths: np.ndarray, gaps: np.ndarray) -> None:
    """Take the steps and clear them, and note the mean of slack · dual."""
    for row in range(len(moving)):
        i = moving[row]
        length = lengths[row]
        gap = 0.0
        for k in range(3):
            for g in range(point.shape[2]):
                point[i, k, g] += length * steps[i, k, g]
                point[i, k + 3, g] += length * steps[i, k + 3, g]
                steps[i, k, g] = 0
                gap += point[i, k, g] * point[i, k + 3, g]
        gaps[i] = gap / (3 * point.shape[2])
