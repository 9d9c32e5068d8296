"""Speed and accuracy compared with baselines. Run with `make bench`."""
