"""`python -m flexq` is the `flexq` command."""

from flexq.cli import main

if __name__ == "__main__":
    main()
