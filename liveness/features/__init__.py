"""Multi-block LBP and the other cues that describe a face."""
