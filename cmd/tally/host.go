package main

import "tally/cluster"

// host gives the real machine and the default sizes. The fault suite builds its nodes with a file of its own in place of this one.
func host() (cluster.Host, cluster.Sizes) { return cluster.Host{}, cluster.Sizes{} }
