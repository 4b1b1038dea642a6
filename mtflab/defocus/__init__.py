"""Signed defocus from single images, after Burge and Geisler. See docs/methods/defocus.md."""
