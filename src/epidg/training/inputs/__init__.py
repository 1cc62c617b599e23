"""How stored samples reach a network: loading, augmentation and precomputed features."""
