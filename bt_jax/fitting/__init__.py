"""From a log to scores: chunks of images, the compiled programs over them, and the results."""
