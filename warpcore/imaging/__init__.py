"""From bytes to upright pixels to a detected, cropped face."""
