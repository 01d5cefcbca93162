"""Private. Formula discovery: a short sum of terms that a person can read, or the larger of two such sums."""

from cyclebook.models.learners.formula.learner import Formula

__all__ = ["Formula"]
