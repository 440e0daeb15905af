"""What every request passes through, whatever its protocol: access, limits and counting."""
