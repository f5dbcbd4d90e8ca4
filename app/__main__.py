"""`python -m albumen.app` is the `albumen` command."""

from .cli import main

main()
