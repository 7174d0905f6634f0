"""The platforms' official SDKs against the simulators, as a check of the simulators."""
