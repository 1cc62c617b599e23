"""The one training loop. It takes plain arguments and knows nothing of studies or targets."""
