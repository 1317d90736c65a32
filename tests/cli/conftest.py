from support.names import names  # noqa: F401
