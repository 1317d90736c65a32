"""What `retread script -s` and `-g` start. It takes the package that it lies in, whichever Python runs it."""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("retread: scripts need Python 3.9 or later; name another one in RETREAD_PYTHON")
    here = os.path.dirname(os.path.realpath(__file__))
    others = [entry for entry in sys.path if entry != here]
    sys.path[:] = [os.path.dirname(os.path.dirname(here)), *others]
    import retread.perf_script.main

    sys.path[:] = others
    sys.exit(retread.perf_script.main.main(sys.argv[1:]))
