"""Study files, downloads and the simulated study."""
