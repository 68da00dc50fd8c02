"""What a piece of text means: a number, a date, a boolean or just text."""
