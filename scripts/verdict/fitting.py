"""Fits the network to recorded evidence."""

import numpy as np
import torch

from activeloc.tracking.evidence import Evidence
from activeloc.tracking.probability import inputs_of, log_limits_of, logits_of

_MEMBERS, _WIDTHS = 6, (48, 32)
_LAYERS = "first", "second", "last"
_AFRESH, _RESUMED = (8000, 5e-3), (3000, 1.5e-3)  # Steps, and the highest learning rate.
_BATCH = 256
_REPEATS = 4  # Of the frames that are hard to judge. The others weigh that much more.
_OF_A_SCENE = "map_error", "flatness", "plan_area"
_SAME_PLACE = 0.6, 20.0  # Metres and degrees.


def scaling_of(figures, errors):
    """A figure's unit is a low quantile of it, under which the network sees it as linear."""
    sizes = np.where(figures != 0, np.abs(figures), np.nan)
    is_right = (errors <= (0.05, 5)).all(axis=1)
    unit = np.nanquantile(sizes[is_right], 0.2, axis=0).clip(1e-3)
    squashed = np.arcsinh(figures / unit)
    least, most = np.quantile(squashed, (0.001, 0.999), axis=0)
    usual = np.median(figures[is_right & (figures[:, Evidence._fields.index("on_plan")] > 0)], 0)
    moments = {"mean": squashed.mean(axis=0), "deviation": squashed.std(axis=0) + 1e-6}
    return {"unit": unit, "least": least, "most": most, "usual": usual} | moments


def _untrained(figures, errors, rng):
    network, sizes = scaling_of(figures, errors), (figures.shape[1], *_WIDTHS, 6)
    for name, before, after in zip(_LAYERS, sizes, sizes[1:], strict=False):
        network[name] = rng.normal(0, before**-0.5, (_MEMBERS, before, after))
        network[name + "_bias"] = np.zeros((_MEMBERS, 1, after))
    return network


def fit(figures, errors, start=None):
    """From the network `start`, it learns gently, so as to keep what that knew."""
    rng, (steps, rate) = np.random.default_rng(0), _RESUMED if start else _AFRESH
    network = start or _untrained(figures, errors, rng)
    inputs = torch.tensor(inputs_of(figures, network)).float()
    layers = {
        name: torch.tensor(each, dtype=torch.float32, requires_grad=True)
        for name, each in network.items()
        if name.startswith(_LAYERS)
    }
    optimizer = torch.optim.AdamW(layers.values(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    noise = torch.Generator().manual_seed(0)
    # A figure that is the same throughout a scene must not serve to recognize the scene.
    blur = torch.tensor([0.5 if name in _OF_A_SCENE else 0.08 for name in Evidence._fields])
    named = Evidence(*figures.T)
    is_hard = (errors <= _SAME_PLACE).all(axis=1) | (named.agreement > 0.5) & (named.spread < 0.1)
    pool = np.repeat(np.arange(len(inputs)), np.where(is_hard, _REPEATS, 1))
    for _ in range(steps):
        rows = rng.choice(pool, (_MEMBERS, _BATCH))
        # Mostly the usual limits, and enough others that a user may change them.
        limits = np.exp(
            rng.uniform(-1.2, 2, (*rows.shape, 2)) * (rng.random((*rows.shape, 1)) < 0.4)
        )
        limits *= (0.05, 5)
        log_limits = torch.tensor(log_limits_of(*np.moveaxis(limits, -1, 0))).float()
        batch = inputs[rows] + blur * torch.randn(*rows.shape, len(blur), generator=noise)
        is_here = (errors[rows] <= _SAME_PLACE).all(axis=-1, keepdims=True)
        wanted = torch.tensor(np.dstack([is_here, errors[rows] <= limits])).float()
        weights = torch.tensor(np.dstack([np.ones_like(is_here), is_here, is_here])).float()
        weights *= torch.tensor(np.where(is_hard[rows], 1, _REPEATS)[..., None])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            logits_of(batch, layers, log_limits), wanted, weights
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    arrays = network | {name: each.detach().numpy() for name, each in layers.items()}
    return {name: each.astype(np.float32) for name, each in arrays.items()}
