#!/usr/bin/env python
"""Django's commands; the same as `vinoteca manage`."""

import sys

from vinoteca.bootstrap import run_django_command

if __name__ == "__main__":
    run_django_command(sys.argv)
