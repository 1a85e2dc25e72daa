def grid() -> None:
    raise NotImplementedError
