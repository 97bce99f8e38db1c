"""Reference methods that studies compare models with."""
