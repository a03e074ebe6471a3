"""`python -m melmill` is the `melmill` command."""

from melmill.cli import main

if __name__ == "__main__":
    main(prog_name="melmill")
