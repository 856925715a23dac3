"""Fitting without gradients: EM, the SVM's dual, and Viterbi training."""
