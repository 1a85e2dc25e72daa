"""The ways of fitting and forecasting that the zoo's entries name."""
