"""`python -m fold`."""

from fold.cli.main import main

main()
