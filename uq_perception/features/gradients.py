"""Gradient features (thesis, chapter 3): each box is taken as its own label, and the gradient
of each loss term for the weights of one of the last two layers is reduced to six numbers."""

from collections.abc import Iterable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import linear

from uq_perception.core.proposals import Candidates
from uq_perception.features.heads import Hidden, LossTerm, Norm, Route, by_route

VERSION = 1

_FLOATS_AT_ONCE = 2**24


def names(terms: Iterable[str], deep: bool = False) -> tuple[str, ...]:
    norms, prefix = ("min", "max", "mean", "std", "l1", "l2"), "deep_" * deep
    return tuple(f"{prefix}gradient_{term}_{norm}" for term in terms for norm in norms)


def gradient_features(
    terms: Iterable[LossTerm], candidates: Candidates, deep: bool = False
) -> Tensor:
    """(boxes, terms * 6) in the order of `names`, of the layer that made each box."""

    def reduced(term: LossTerm, route: Route) -> Tensor:
        chunks = (deep_gradients if deep else weight_gradients)(term, route, candidates)
        return torch.cat([_six_numbers(chunk) for chunk in chunks])

    own = candidates.boxes.index
    return torch.cat([by_route(term.routes, own, partial(reduced, term)) for term in terms], 1)


def weight_gradients(term: LossTerm, route: Route, candidates: Candidates) -> Iterator[Tensor]:
    """Each box's gradient, summed over its candidates: (boxes, out, in), some boxes at a time."""
    out, width = route.layer.weight.shape
    size = (out + candidates.index.shape[1]) * width
    for errors, index in _errors_by_chunk(term, route, candidates, size):
        yield errors.mT @ route.inputs[index]


def deep_gradients(term: LossTerm, route: Route, candidates: Candidates) -> Iterator[Tensor]:
    """The same for the layer before the last."""
    layer, before = route.layer, route.layer.before
    if isinstance(before, Norm):
        standardised = ((route.inputs - before.bias) / before.weight).nan_to_num(0, 0, 0)
        for errors, index in _errors_by_chunk(term, route, candidates, layer.weight.shape[1]):
            yield (errors @ layer.weight * standardised[index]).sum(1, keepdim=True)
        return
    assert isinstance(before, Hidden)
    assert route.deeper is not None
    footprint, inside = route.cells.around(layer.kernel)
    inputs = footprint.patches(route.deeper, before.kernel)  # (proposals, footprint, in)
    slopes = before.slope(linear(inputs, before.weight, before.bias)) * inside[..., None]
    slopes = slopes if before.scale is None else slopes * before.scale
    out, width = before.weight.shape
    size = (out + candidates.index.shape[1] * layer.kernel**2) * width
    for errors, index in _errors_by_chunk(term, route, candidates, size):
        behind = (errors @ layer.weight).unflatten(-1, (out, -1)).mT * slopes[index]
        yield behind.flatten(1, 2).mT @ inputs[index].flatten(1, 2)


def _errors_by_chunk(
    term: LossTerm, route: Route, candidates: Candidates, floats_per_box: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """The errors in all of the layer's rows, and their proposals."""
    valid = candidates.valid
    valid = valid if route.serves is None else valid & route.serves[candidates.index]
    step = max(1, _FLOATS_AT_ONCE // floats_per_box)
    chunks = term.errors.where(valid[..., None], 0).split(step), candidates.index.split(step)
    for errors, index in zip(*chunks, strict=True):
        if route.anchor is None:
            yield errors, index
        else:
            yield (errors[..., None, :] * route.of_anchor(index)).flatten(-2), index


def _six_numbers(gradient: Tensor) -> Tensor:
    l2 = gradient.norm(dim=2).norm(dim=1)  # in one go, FP32 would lose digits on a large layer
    gradient = gradient.flatten(1)
    size, mean = gradient.shape[1], gradient.mean(1)
    std = ((l2.square() - size * mean.square()).clamp(min=0) / (size - 1)).sqrt()
    columns = [gradient.amin(1), gradient.amax(1), mean, std, gradient.abs_().sum(1), l2]
    return torch.stack(columns, 1)
