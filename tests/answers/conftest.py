from support.captures import trace  # noqa: F401
