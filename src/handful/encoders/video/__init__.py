"""Video: frames through an encoder of photos, and trajectories."""
