"""Readers turn a file into sheets of text. Typing comes later."""
