"""Private. Cost models: fitting, scoring, predicting and saving. `fit` and `CostModel` are public."""

from cyclebook.models.cost_model import CostModel, fit

__all__ = ["CostModel", "fit"]
