"""Finding and tracking faces, their landmarks and regions, and the quality gates."""
