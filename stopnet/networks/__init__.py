"""Small convolutional front ends, which are trained end to end."""
