package command

// A query is a step in which a node asks the state machine about itself. It has no row, and no client can send one.

// IndexQuery asks for the index of the last entry applied. It is a command whose name is empty.
func IndexQuery() [][]byte { return [][]byte{nil} }

func (r *Rules) isIndexQuery(args [][]byte) bool {
	return r.tellsLevel && len(args) == 1 && len(args[0]) == 0
}

// answerQuery reports whether args is a query. The one for the feature level has no words at all.
func (c *call) answerQuery(args [][]byte) bool {
	switch rules := c.entry.Rules; {
	case rules.tellsLevel && len(args) == 0:
		c.count(rules.level)
	case rules.isIndexQuery(args):
		c.integer(int64(c.entry.Index))
	default:
		return false
	}
	c.chargeArguments(args)
	return true
}
