"""Verification: which forecast is better, where, when, and whether the difference is real."""

from meteocli.verify.evaluation import Verification, evaluate, verify
from meteocli.verify.pairing import observed_for
from meteocli.verify.request import Request

__all__ = ["Request", "Verification", "evaluate", "observed_for", "verify"]
