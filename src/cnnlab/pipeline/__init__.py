"""Everything that is specific to DVC."""
