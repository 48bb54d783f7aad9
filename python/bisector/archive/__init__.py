"""Opening what users have stored."""
