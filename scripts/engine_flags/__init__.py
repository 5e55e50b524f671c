"""How scripts/check-engine-flags reads an engine's release, one file an engine."""
