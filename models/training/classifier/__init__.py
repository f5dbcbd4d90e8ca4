"""Training of the scan classifier, on simulated prints, negatives, documents and targets."""
