package command

// DiskLowText is the error for a write that is refused while the cluster is short of disk.
const DiskLowText = string(errDiskLow)

// Grows reports whether the state machine refuses the command whenever disk is short, whatever its
// arguments and the data. ONCE and SEAL are refused only in some states, and scripts only if they write.
func (c *Command) Grows() bool { return c.has(grows) && c.name != "once" }

// AbortsTransaction reports whether a transaction that holds the command is refused whenever disk is short.
func (c *Command) AbortsTransaction() bool { return c.Grows() || c.has(mayWrite) }

// GrowsWith is Grows for a command with these arguments. That makes a difference for ATOMIC.
func (c *Command) GrowsWith(args [][]byte) bool {
	return c.Grows() || c.name == "atomic" && c.rules.atomicGrows(args)
}

// Unwrap yields the commands that a ONCE, an AMEND or an ATOMIC runs, and any other command as it is.
func Unwrap(args [][]byte, yield func(args [][]byte) (more bool)) (more bool) {
	if len(args) > 2 && is(args[0], "once") {
		args = Newest().splitOnce(args).inner
	}
	if len(args) > 2 && is(args[0], "amend") {
		args = args[2:]
	}
	if len(args) == 0 || !is(args[0], "atomic") {
		return len(args) == 0 || yield(args)
	}
	for inner := range commandsOf(args) {
		if !yield(inner) {
			return false
		}
	}
	return true
}
