"""A plan as one web page that needs no network, and as tables for a notebook."""

from placer.report.page import report_html

__all__ = ["report_html"]
