"""One module a command: its flags, a call into the library, and printing."""
