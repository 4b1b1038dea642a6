"""What the analysing jobs share: sorting their inputs, carrying on past a failure, and making results."""
