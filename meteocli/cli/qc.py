def qc() -> None:
    raise NotImplementedError
