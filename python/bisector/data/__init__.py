"""From a user's table to standardised columns and terms."""
