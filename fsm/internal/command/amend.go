package command

const maxReasonBytes = 4096

const errReason failure = "ERR AMEND needs a reason of 1 to 4096 bytes"

func errNotInAmend(cmd *Command) failure {
	return failure("ERR '" + cmd.name + "' is not allowed inside AMEND")
}

// barredFromAmend holds for what can't be undone, and for what changes a seal.
func (c *Command) barredFromAmend() bool {
	return c.has(noAtomic) && c.name != "atomic" || c.name == "seal" || c.name == "unseal"
}

// amended gives the command of "AMEND reason command [arg...]", or nil if it is not one that AMEND can hold.
func (r *Rules) amended(args [][]byte) (cmd *Command, inner [][]byte) {
	cmd, errorText := r.Check(args[2:])
	if errorText != "" || cmd.barredFromAmend() {
		return nil, nil
	}
	return cmd, args[2:]
}

func amendKeys(rules *Rules, args [][]byte) [][]byte {
	if cmd, inner := rules.amended(args); cmd != nil {
		return cmd.Keys(inner)
	}
	return nil
}

// amendWouldGrow judges before the first change, as for ATOMIC. Whatever an AMEND changes takes disk.
func (c *call) amendWouldGrow(args [][]byte) bool {
	cmd, inner := c.entry.Rules.amended(args)
	return c.entry.DiskLow || cmd != nil && (cmd.has(mayWrite) || c.wouldGrow(cmd, inner))
}

func amend(c *call) error {
	reason, args := c.args[1], c.args[2:]
	if len(reason) == 0 || len(reason) > maxReasonBytes {
		return errReason
	}
	c.causes.reason = reason
	c.space().SetAmending(true)
	defer func() {
		c.causes.reason = nil
		c.space().SetAmending(false)
	}()
	inner := c.nest(&c.underAmend)
	cmd, err := inner.admit(args)
	if err != nil {
		return err
	}
	if !cmd.Writes() {
		return failure("ERR AMEND takes a write command or a script, and '" + cmd.name + "' is neither")
	}
	return c.allOrNothing(inner, cmd.runsScript(), func() error { return inner.runPart(args) })
}

func (e *Executor) amending() bool { return e.causes.reason != nil }
