def ablate() -> None:
    raise NotImplementedError
