"""Grouping examples that are alike, with no labels."""

from handful.clustering.result import Clustering, check_outputs, cluster

__all__ = ["Clustering", "check_outputs", "cluster"]
