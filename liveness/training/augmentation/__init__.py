"""Other cameras, other conditions and simulated attacks, made from recorded frames."""
