"""The running door: config, threads, the control socket and diagnostics."""
