import logging

import pytest

from meteocli.ingest import ingest


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return path

    return write


@pytest.fixture
def load(save, caplog):
    """Ingest some text as a file. What the summary says is in `caplog`."""
    caplog.set_level(logging.INFO, "meteocli")
    return lambda text, name="table.csv", **options: ingest(save(text, name), **options)
