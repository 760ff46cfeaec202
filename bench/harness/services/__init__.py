"""Private instances of real services, on free loopback ports. `scripts/install-services` installs them."""
