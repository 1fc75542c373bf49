"""Our Koopman autoencoder and its loss in PyTorch, written as a practised user would.

Windows are encoded and decoded in one product each, only the latent step is in a loop, and the
optimiser is fused. It starts from our weights, so ``networks.py`` can check that the losses agree.
"""

import numpy as np
import torch
from torch.nn.functional import linear


class TorchKoopman:
    """For ``auxiliary="state"`` or ``operator="matrix"``, without memory."""

    def __init__(self, problem):
        self.network, self.horizon = problem.schedule.network, problem.schedule.horizon
        self.windows, self.emphasis = problem.schedule.windows, problem.emphasis.tolist()
        self.activate = getattr(torch, self.network.activation)
        self.weights = {
            name: tensor(
                each.squeeze(-1) if np.shape(each)[-1:] == (1,) and "weight" not in name else each
            )
            for name, each in {**problem.fixed, **problem.learned}.items()
        }
        self.learned = [self.weights[name].requires_grad_() for name in problem.learned]
        self.optimizer = torch.optim.Adam(self.learned, 1e-3, betas=(0.9, 0.99), fused=True)
        series = problem.series
        self.inputs = tensor(series.inputs.values * series.input_gain)
        self.targets = tensor(series.targets.values)
        self.origins, self.reach = map(torch.tensor, problem.training)

    def layers(self, name, x):
        weights, hidden, depth = self.weights, x, 0
        while (layer := f"{name}.{depth}.weight") in weights:
            hidden = self.activate(linear(hidden, weights[layer], weights[f"{name}.{depth}.bias"]))
            depth += 1
        out = linear(hidden, weights[f"{name}.out"], weights[f"{name}.bias"])
        return out + linear(x, weights[f"{name}.skip"]) if f"{name}.skip" in weights else out

    def rollout(self, states, horizon):
        weights, path = self.weights, []
        if self.network.dynamics == "matrix":
            matrix = weights["operator"] + weights["step_scale"] * weights["step.skip"]
            return torch.stack([states := linear(states, matrix) for _ in range(horizon)], dim=1)
        base = weights["exponents"].ravel()
        for _ in range(horizon):
            exponents = torch.addcmul(base, self.layers("step", states), weights["step_scale"])
            if self.network.real:
                states = states * exponents[:, ::2].exp()
            else:
                turn, pairs = (
                    torch.view_as_complex(x.unflatten(1, (-1, 2))) for x in (exponents, states)
                )
                states = torch.view_as_real(pairs * turn.exp()).flatten(1)
            path.append(states)
        return torch.stack(path, dim=1)

    def decode(self, states):
        return self.layers("decoder", states) * self.weights["output_scale"]

    def loss(self, chosen):
        steps, reach = torch.arange(self.horizon + 1), self.reach[chosen, None]
        rows, usable = self.origins[chosen, None] + torch.minimum(steps, reach), steps[:-1] < reach
        states = self.layers("encoder", self.inputs[rows])
        rolled = self.rollout(states[:, 0], self.horizon)
        decoded = self.decode(torch.cat([states[:, :1], rolled], dim=1))
        misses = (decoded - self.targets[rows]).square().sum(dim=2)
        covariance = torch.cov(states.flatten(0, 1).T, correction=0)
        ridge = 1e-5 * covariance.trace() * torch.eye(len(covariance))
        drift = rolled - states[:, 1:]
        drift = (drift @ torch.linalg.inv(covariance + ridge) * drift).mean(dim=2)
        later = self.emphasis[1] * drift + self.emphasis[2] * misses[:, 1:]
        return self.emphasis[0] * misses[:, 0].mean() + (later * usable).sum() / usable.sum()

    def step(self):
        self.optimizer.zero_grad()
        self.loss(torch.randint(len(self.origins), (self.windows,))).backward()
        torch.nn.utils.clip_grad_norm_(self.learned, 1.0)
        self.optimizer.step()

    @torch.no_grad()
    def forecast(self, inputs, horizon):
        return self.decode(self.rollout(self.layers("encoder", tensor(inputs)), horizon)).numpy()


def tensor(array):
    return torch.tensor(np.asarray(array), dtype=torch.float32)
