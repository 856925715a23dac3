"""Run an experiment: `python train.py experiment=timit_cv`."""

import sys

from stopnet.commands import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
