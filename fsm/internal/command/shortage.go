package command

// DiskLowText is the error for a write that is refused while the cluster is short of disk.
const DiskLowText = string(errDiskLow)

// Grows reports whether the state machine refuses the command whenever disk is short, whatever its
// arguments and the data. ONCE and SEAL are refused only in some states, and scripts only if they write.
func (c *Command) Grows() bool { return c.has(grows) && c.name != "once" }

// AbortsTransaction reports whether a transaction that holds the command is refused whenever disk is short.
func (c *Command) AbortsTransaction() bool { return c.Grows() || c.has(mayWrite) }

// Unwrap gives the command that a ONCE runs, and any other command as it is.
func Unwrap(args [][]byte) [][]byte {
	if len(args) > 2 && is(args[0], "once") {
		_, args = splitOnce(args)
	}
	return args
}
