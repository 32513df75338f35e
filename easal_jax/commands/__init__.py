"""One small module a command: flags, one call into the library, printing."""
