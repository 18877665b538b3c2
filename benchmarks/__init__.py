"""Speed, memory and calibration, always beside a peer in the same run."""
