"""The interface that perf 6.12 has for Python scripts. `retread script -s` starts launch.py to run one."""
