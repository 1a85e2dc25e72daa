def ingest() -> None:
    raise NotImplementedError
