"""Networks for station series."""
