"""Linear ν-support-vector regression, solved in the primal."""

import numpy as np

from deconbook.stats.least_squares import weighted_grams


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
    # Three constraints per gene: below the tube's top, above its bottom, and an excess that is not negative.
    # This start satisfies every equation, and the steps keep it so.
    excess = np.abs(responses) + 0.3
    slacks = np.stack([excess - responses, excess + responses, excess])
    duals = np.repeat(np.stack([nu / 2, nu / 2, 1 - nu])[:, :, None], genes, axis=2)
    weights, moving = np.zeros((len(responses), types + 1)), np.arange(len(responses))
    for _ in range(100):
        gap = np.einsum("cig,cig->i", slacks, duals) / (3 * genes)
        if (done := gap < 1e-9).any():
            moving, slacks, duals, gap = moving[~done], slacks[:, ~done], duals[:, ~done], gap[~done]
        if not len(moving):
            break
        system = _Newton(design, duals / slacks)
        _, slack_step, dual_step = system.step(-duals)
        length = _longest(slacks, duals, slack_step, dual_step)
        target = (gap * np.maximum(1 - length, 0.03) ** 2)[:, None]
        weight_step, slack_step, dual_step = system.step((target - slack_step * dual_step) / slacks - duals)
        length = 0.99 * _longest(slacks, duals, slack_step, dual_step)[:, None]
        weights[moving] += length * weight_step
        slacks += length * slack_step
        duals += length * dual_step
    return weights[:, :types]


def _longest(slacks: np.ndarray, duals: np.ndarray, slack_step: np.ndarray, dual_step: np.ndarray) -> np.ndarray:
    """Give the longest step, up to 1, that keeps every slack and dual positive."""
    return -1 / np.minimum((slack_step / slacks).min(axis=(0, 2), initial=-1), (dual_step / duals).min(axis=(0, 2)))


class _Newton:
    """The Newton equations with the per-gene unknowns eliminated, which leaves the weights and the tube's width."""

    def __init__(self, design: np.ndarray, ratios: np.ndarray) -> None:
        top, bottom, excess = ratios
        size = design.shape[1]
        self.design, self.ratios, self.inverse = design, ratios, 1 / (top + bottom + excess)
        self.both, self.tilt = (top + bottom) * self.inverse, (top - bottom) * self.inverse
        width = self.both * excess
        self.matrix = np.empty((len(top), size + 1, size + 1))
        self.matrix[:, :size, :size] = weighted_grams(design, 4 * top * bottom * self.inverse + width)
        self.matrix[:, :size, size] = self.matrix[:, size, :size] = (self.tilt * excess) @ design
        self.matrix[:, size, size] = width.sum(axis=1)
        self.matrix += np.diag([1.0] * (size - 1) + [1e-10, 1e-10])

    def step(self, pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        total = pulls.sum(axis=0)
        on_weights = (pulls[0] - pulls[1] - self.tilt * total) @ self.design
        on_width = (pulls[0] + pulls[1] - self.both * total).sum(axis=1)
        solution = np.linalg.solve(self.matrix, np.column_stack([on_weights, on_width])[..., None])[..., 0]
        shift, width = solution[:, :-1] @ self.design.T, solution[:, -1:]
        excess = total * self.inverse - self.both * width - self.tilt * shift
        slack_step = np.stack([excess + width + shift, excess + width - shift, excess])
        return solution[:, :-1], slack_step, pulls - self.ratios * slack_step
