"""The parts of the check, which `kformer.protection.faults` puts together."""
