"""The model zoo. `zoo` and `options` import no torch, so that listing models is instant."""
