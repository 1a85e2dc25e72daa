"""From station files to checked data, maps, forecasts and verification reports."""

__version__ = "0.1.0"
