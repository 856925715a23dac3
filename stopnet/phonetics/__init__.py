"""Phones, their alphabets and their features, and the utterances and stops that are labelled with them."""
