package command

// journalReadRows are answered by the front end from its node's own replica, since they may wait for the disk.
func journalReadRows() []row {
	const fromDisk = local | readOnly | timed | noScript
	return []row{
		{"xlen", 2, fromDisk, noKeys, 2, nil, "Counts a journal's records."},
		{"xrange", -4, fromDisk, noKeys, 2, nil, "Gives a journal's records between two IDs."},
		{"xrevrange", -4, fromDisk, noKeys, 2, nil, "Gives a journal's records between two IDs, the newest first."},
		{"xread", -4, fromDisk, noKeys, 2, nil, "Gives a journal's records after an ID, and can wait for them."},
		{"history", -2, fromDisk, oneKey, 2, nil, "Gives the journal's records of one key."},
	}
}
