"""The conversion kernel. It knows no ledger, clock or cloud."""
