"""The simulated study, in the design of the DLPFC benchmark."""
