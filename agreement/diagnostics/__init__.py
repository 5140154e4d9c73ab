"""Where agreement is lost: between which people, and on which labels. Each takes the items with two answers or more."""
