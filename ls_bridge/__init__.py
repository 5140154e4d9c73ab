"""Label Studio as typed data: labelling configs, tasks, results, and the one client."""
