"""Series: random kernels, interval quantiles and band powers."""
