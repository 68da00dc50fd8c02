"""The verbs of a lake: discover, plan, convert, check and publish."""
