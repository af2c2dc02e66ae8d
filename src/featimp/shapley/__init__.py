"""Shapley values of a model's parts: exact for trees and linear models, and otherwise sampled."""
