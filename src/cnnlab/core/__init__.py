"""What every stage needs: configuration, paths, errors and atomic file writes."""
