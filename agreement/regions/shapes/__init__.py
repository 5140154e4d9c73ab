"""The kinds of region. Each holds all regions of a data set in arrays, and compares many pairs in one call."""
