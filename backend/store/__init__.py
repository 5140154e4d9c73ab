"""What we keep: a mirror of Label Studio that can be rebuilt, and a ledger and changes that cannot."""
