"""Putting results, pages and exports in place without destroying anything."""
