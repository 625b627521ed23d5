"""Multi-block LBP and the other descriptors that describe a face."""
