"""`python -m echotrack`."""

from echotrack.cli import main

if __name__ == "__main__":
    main()
