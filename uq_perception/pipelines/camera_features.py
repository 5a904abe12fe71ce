"""The groups of features that a camera's meta models can be fitted on."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from uq_perception.core.errors import InputError
from uq_perception.core.proposals import Boxes, Candidates, Limits, Survivors, by_overlap
from uq_perception.features import context, gradients, metadetect, sampling, scores
from uq_perception.features.heads import LossTerm
from uq_perception.models.detector import Detector, Reading

# How many of the last layers each group needs tapped. The cheapest come first.
DEPTHS = {
    **dict.fromkeys(["entropy", "energy", "softmax", "context", "candidates"], 0),
    **{"gradients": 1, "mc_dropout": 1, "deep_gradients": 2},
    **{"ensemble": 0, "mirror": 0},
}
LOSS_TERMS = "loss terms"  # the stage that all groups with taps share
MIXES = {  # each does without its second part where a model lacks that
    "metadetect": ("candidates", "softmax"),
    "both_layers": ("gradients", "deep_gradients"),
}


@dataclass
class Evidence:
    """All that is known of one frame. What several groups need is worked out once."""

    detector: Detector
    reading: Reading
    survivors: Survivors
    boxes: Boxes
    pixels: int
    limits: Limits
    members: Callable[[], list[Boxes]]
    mirrored: Callable[[], Boxes]

    @cached_property
    def candidates(self) -> Candidates:
        return by_overlap(self.reading.proposals, self.survivors, self.limits)

    @cached_property
    def logits(self) -> Tensor:
        return self.reading.logits()[self.survivors.rows.index]

    @cached_property
    def terms(self) -> dict[str, LossTerm]:
        return self.reading.loss_terms(self.candidates)

    @property
    def capped(self) -> Tensor:
        return vars(self).get("candidates", self.survivors.rows).capped

    def features(self, group: str) -> Tensor:
        softmax = self.detector.softmax
        ways: dict[str, Callable[[], Tensor]] = {
            "entropy": lambda: scores.entropy(self.logits, softmax),
            "energy": lambda: scores.energy(self.logits),
            "softmax": lambda: scores.probabilities(self.logits, softmax),
            "context": lambda: context.context_features(self.boxes, self.pixels),
            "candidates": lambda: metadetect.metadetect_features(
                self.reading.proposals, self.candidates
            ),
            "ensemble": lambda: sampling.ensemble_features(self.boxes, self.members()),
            "mirror": lambda: sampling.twin_features(self.boxes, self.mirrored()),
            "gradients": lambda: gradients.gradient_features(self.terms.values(), self.candidates),
            "mc_dropout": lambda: sampling.dropout_features(
                self.terms, self.candidates, self.boxes.label, softmax
            ),
            "deep_gradients": lambda: gradients.gradient_features(
                [self.terms[term] for term in self.detector.deep_terms], self.candidates, deep=True
            ),
        }
        return ways[group]()


def available_groups(
    detector: Detector, classes: list[str], has_members: bool
) -> dict[str, tuple[str, ...]]:
    """The names of the features in each group that this detector can give."""
    scored, terms = detector.classes is not None, list(detector.layers)
    groups = {
        "entropy": ("entropy",) * scored,
        "energy": ("energy",) * scored,
        "softmax": scores.probability_names([*classes, *["no object"] * detector.softmax]) * scored,
        "context": context.NAMES,
        "candidates": metadetect.NAMES,
        "gradients": gradients.names(terms),
        "mc_dropout": sampling.dropout_names(terms) * bool(terms),
        "deep_gradients": gradients.names(detector.deep_terms, deep=True),
        "ensemble": sampling.ENSEMBLE_NAMES * has_members,
        "mirror": sampling.MIRROR_NAMES,
    }
    return {group: names for group, names in groups.items() if names}


def parse_groups(text: str, available: Collection[str]) -> list[str]:
    """As in "metadetect, gradients"; or "none"; or "all" but the mirror, which runs twice."""
    mixes = {**MIXES, "all": tuple(set(available) - {"mirror"}), "none": ()}
    words = text.lower().replace("-", "_").replace(",", " ").replace("+", " ").split()
    wanted = {group for word in words for group in mixes.get(word, (word,))}
    wanted -= {MIXES[word][1] for word in words if word in MIXES} - set(available)
    if missing := wanted - set(available):
        there = ", ".join([*available, *mixes])
        raise InputError(f"features: this model has no group {min(missing)!r}; it has {there}")
    return [group for group in available if group in wanted]


def names_in(groups: Iterable[str], names: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(name for group in groups for name in names[group])
