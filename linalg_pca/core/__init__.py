"""What every layer shares: errors, input checks, limits, signs and scaling."""
