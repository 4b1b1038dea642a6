"""Takes a reticle all over the frame, by turning the camera."""
