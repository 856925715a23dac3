"""Modules from features `(..., features)` to class scores `(..., classes)`."""

from stopnet.heads.combine import Parallel, Product, Select, Sum
from stopnet.heads.gmm import GMM
from stopnet.heads.mlp import MLP
from stopnet.heads.standardise import Standardised
from stopnet.heads.svm import SVM

__all__ = ["GMM", "MLP", "SVM", "Parallel", "Product", "Select", "Standardised", "Sum"]
