"""Each module has a TITLE and a list of CONTESTS: one feature beside its peers."""
