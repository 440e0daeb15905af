"""Which versions are loaded, and how a request finds one."""
