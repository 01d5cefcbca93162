"""Model selection: cross-validates the learners that suit a group on the same folds, and picks one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cyclebook.models import holdout
from cyclebook.models.holdout import Examples, Mask
from cyclebook.models.learners import BASELINE, LEARNERS, Fitted
from cyclebook.models.learners.formula import Formula
from cyclebook.models.learners.gaussian_process import GaussianProcess
from cyclebook.models.learners.interface import Labels, Numbers
from cyclebook.models.learners.ranking import RankingTrees, Transfer
from cyclebook.models.learners.trees import Trees

# A workload with this many points was searched: there is an order to learn within it.
SEARCHED = 30
# Length scales for more features than this take too long to find, and too many points.
_MOST_PROCESS_FEATURES = 40
# A less simple learner must leave at most this share of the error.
_REQUIRED_ERROR_RATIO = 0.98
_ROUNDING = 1e-9
# A learner with this many times the leader's error, on this many points, runs no further fold.
_DROP_FACTOR, _DROP_AFTER_POINTS = 2, 40


class Outcome(NamedTuple):
    winner: type[Fitted]
    errors: Numbers
    baseline_errors: Numbers


def searched_workloads(workloads: Labels) -> int:
    """How many workloads were searched, or 0 if most points belong to others."""
    points = np.bincount(workloads)
    searched = points[points >= SEARCHED]
    return len(searched) if 2 * searched.sum() > len(workloads) else 0


def candidate_learners(examples: Examples, fallback: bool) -> list[type[Fitted]]:
    searched, (points, features) = searched_workloads(examples.workloads), examples.inputs.shape
    if fallback and searched > 1:
        # The others would be judged on a new family's scale, and may put its configurations in any order.
        return [Transfer]
    suits: dict[type[Fitted], bool] = {
        Trees: searched <= 1,
        RankingTrees: searched > 1,
        GaussianProcess: searched > 0 and features <= _MOST_PROCESS_FEATURES and not fallback,
        Transfer: False,
    }
    return [learner for learner in LEARNERS if suits.get(learner, True) and points >= learner.least_points]


def run(learners: Sequence[type[Fitted]], examples: Examples, masks: list[Mask]) -> Outcome:
    labels_are_few = 0 < len(masks) < holdout.FOLDS and np.any(masks, axis=0).all()
    # With three or four distinct times, folds pick a winner by luck. An exact formula is better evidence.
    if labels_are_few and Formula in learners and Formula.is_exact_for(examples.inputs, examples.log_seconds):
        learners = [Formula]
    entries = {learner: np.full(len(examples.inputs), np.nan) for learner in learners}
    for done, held in enumerate(masks, 1):
        for learner, errors in entries.items():
            errors[held] = holdout.errors(learner, examples, [held])[held]
        if np.sum(masks[:done]) >= _DROP_AFTER_POINTS:
            losses = _losses(entries, masks[:done])
            limit = _DROP_FACTOR * min(losses.values()) + _ROUNDING
            entries = {learner: errors for learner, errors in entries.items() if losses[learner] <= limit}
    winner = _best(entries, masks) if masks else learners[0]
    # The best of several scores is partly luck, so a fold is scored by the learner that the others chose.
    errors = entries[winner].copy()
    for held in masks:
        if others := [mask for mask in masks if mask is not held]:
            errors[held] = entries[_best(entries, others)][held]
    return Outcome(winner, errors, holdout.errors(BASELINE, examples, masks))


def _losses(entries: dict[type[Fitted], Numbers], masks: list[Mask]) -> dict[type[Fitted], float]:
    """The mean error in log time on these folds."""
    scored = np.any(masks, axis=0)
    means = {learner: abs(errors[scored]).mean() for learner, errors in entries.items()}
    return {learner: float(np.nan_to_num(mean, nan=np.inf)) for learner, mean in means.items()}


def _best(entries: dict[type[Fitted], Numbers], masks: list[Mask]) -> type[Fitted]:
    best, least = next(iter(entries)), np.inf
    for learner, loss in _losses(entries, masks).items():
        if loss < _REQUIRED_ERROR_RATIO * least - _ROUNDING:
            best, least = learner, loss
    return best
