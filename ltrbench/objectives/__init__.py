"""Ranking losses, as gradients that trees and nets share."""

from ltrbench.objectives.loss import PAIR_LOSSES, Gradient, Loss

__all__ = ["PAIR_LOSSES", "Gradient", "Loss"]
