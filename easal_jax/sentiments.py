"""The three sentiments that an object can evoke."""

# The order is that of the model's masks, so stored weights depend on it.
SENTIMENTS = ("positive", "negative", "neutral")
