"""How much one request may ask for."""

DEPTH = 20
"""Data lies 5 deep at most, but the usual introspection query needs 15."""
ROOT_FIELDS = 20
FIELDS = 500
TOKENS = 5000
BODY_BYTES = 1_000_000
SUBSCRIPTIONS = 100

PROFILES_LISTED = 250
PROFILES_OF_A_SKILL = 100
PAGE_BYTES = 4_000_000
"""The largest page of an answer, below what Lambda and AppSync let through."""
