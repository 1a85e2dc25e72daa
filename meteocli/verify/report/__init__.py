"""The verification report: one HTML page that needs no other file, no script and no network."""

from meteocli.verify.report.page import check_report_path, write_report

__all__ = ["check_report_path", "write_report"]
