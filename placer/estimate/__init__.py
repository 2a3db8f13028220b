"""Quick answers with no scenario: a step time, a line's GSNR, or the GPUs that a service needs.

Each function takes its `placer estimate` command's flags as keywords, and raises ScenarioError on bad input.
"""

from placer.estimate._inference import InferenceEstimate, inference
from placer.estimate._line import LineEstimate, line
from placer.estimate._training import TrainingEstimate, training

__all__ = ["InferenceEstimate", "LineEstimate", "TrainingEstimate", "inference", "line", "training"]
