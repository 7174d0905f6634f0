"""`python -m holdfast.supervisor.cli` is `holdfast`."""

from holdfast.supervisor.cli import main

if __name__ == "__main__":
    main(prog_name="holdfast")
