from support.pt_script import prog, script  # noqa: F401
