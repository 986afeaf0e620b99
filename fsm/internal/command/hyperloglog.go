package command

import (
	"tally/fsm/internal/hll"
	"tally/fsm/internal/keyspace"
)

const hllStepsPerWork = 6

func hyperLogLogRows() []row {
	return []row{
		{"pfadd", -2, fastGrowth, oneKey, 2, pfAdd, "Adds elements to an estimate of how many distinct ones there are."},
		{"pfcount", -2, readOnly | noReadOnlyScript, allKeys, 2, pfCount, "Estimates the distinct elements of one or several keys."},
		{"pfmerge", -2, growth, allKeys, 2, pfMerge, "Adds the elements of other estimates to one."},
	}
}

// sketchOf takes a missing key for an empty sketch.
func sketchOf(value *keyspace.Value) (hll.Sketch, error) {
	switch value.Kind {
	case keyspace.Missing:
		return hll.Empty(), nil
	case keyspace.String:
		return hll.Parse(value.Text)
	default:
		return nil, errWrongType
	}
}

func (c *call) openSketch() (keyspace.Writer, hll.Sketch, error) {
	key, err := c.db().Open(c.args[1])
	if err != nil {
		return key, nil, err
	}
	sketch, err := sketchOf(&key.Value)
	return key, sketch, err
}

func pfAdd(c *call) error {
	key, sketch, err := c.openSketch()
	if err != nil {
		return err
	}
	// An editor is paid afterwards, so none may start once nothing is left.
	if err := c.afford(visitWork); err != nil {
		return err
	}
	editor := hll.Edit(sketch, len(c.args)-2)
	for _, element := range c.args[2:] {
		if err := c.payFor(&editor, editor.Add(element)); err != nil {
			return err
		}
	}
	changed, err := c.storeSketch(&key, &editor)
	c.truth(changed)
	return err
}

// payFor spends the steps that an editor has taken, which may have ended in a failure.
func (c *call) payFor(editor *hll.Editor, failed error) error {
	work := int64(editor.Steps / hllStepsPerWork)
	editor.Steps %= hllStepsPerWork
	if err := c.afford(work); err != nil {
		c.spend(work)
		return err
	}
	return failed
}

func (c *call) storeSketch(key *keyspace.Writer, editor *hll.Editor) (changed bool, err error) {
	change := editor.Change(key.Kind == keyspace.Missing)
	if err := c.payFor(editor, nil); err != nil || change.Text == nil {
		return false, err
	}
	if err := c.afford(int64(max(len(change.Text)-len(key.Text), 0) / storedBytesPerWork)); err != nil {
		return false, err
	}
	if change.Whole {
		key.SetText(change.Text, key.DeadlineMs)
	} else {
		key.Overwrite(change.Offset, change.Text)
	}
	return true, nil
}

// pfCount stores no estimate in the header, where Redis does. That makes it a read like any other.
func pfCount(c *call) error {
	if len(c.args) == 2 {
		value := c.db().Get(c.args[1])
		sketch, err := sketchOf(&value)
		if err != nil {
			return err
		}
		if estimate, valid := sketch.Cached(); valid {
			c.integer(estimate)
			return nil
		}
	}
	var union hll.Registers
	_, err := c.mergeSketches(&union)
	if err == nil {
		c.integer(union.Estimate())
	}
	return err
}

func pfMerge(c *call) error {
	if err := c.checkUnsealed(c.args[1:2], 1); err != nil {
		return err
	}
	var union hll.Registers
	anyDense, err := c.mergeSketches(&union)
	if err != nil {
		return err
	}
	key, sketch, err := c.openSketch()
	if err != nil {
		return err
	}
	editor := hll.Edit(sketch, 0)
	if err := c.payFor(&editor, editor.Merge(&union, anyDense)); err != nil {
		return err
	}
	_, err = c.storeSketch(&key, &editor)
	c.ok()
	return err
}

// mergeSketches merges all of the command's keys, and pays for one more pass over the result.
func (c *call) mergeSketches(union *hll.Registers) (anyDense bool, err error) {
	if err := c.afford(hll.PassSteps / hllStepsPerWork); err != nil {
		return false, err
	}
	for _, name := range c.args[1:] {
		value := c.db().Get(name)
		sketch, err := sketchOf(&value)
		if err == nil {
			err = c.afford(int64(min(len(sketch), hll.PassSteps*2) / hllStepsPerWork))
		}
		if err == nil {
			err = union.Merge(sketch)
		}
		if err != nil {
			return false, err
		}
		anyDense = anyDense || sketch.Dense()
	}
	return anyDense, nil
}
