"""`python -m stopnet`."""

from stopnet.commands import main

if __name__ == "__main__":
    main()
