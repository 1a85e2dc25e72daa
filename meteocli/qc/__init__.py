"""Quality control: checks from observations to flags, and the filling of gaps."""

from meteocli.qc.findings import Findings
from meteocli.qc.run import find_faults, qc, qc_blocks

__all__ = ["Findings", "find_faults", "qc", "qc_blocks"]
