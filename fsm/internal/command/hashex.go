package command

import "tally/fsm/internal/keyspace"

// fieldOptions is the options of HGETEX and HSETEX.
type fieldOptions struct {
	setting    bool
	fields     [][]byte // names, each followed by a value if setting
	condition  condition
	form       timeForm
	deadlineMs int64
}

func (o *fieldOptions) parse(c *call) error {
	for rest := c.args[2:]; len(rest) > 0; {
		taken, err := o.parseOption(c, rest)
		if err != nil {
			return err
		}
		rest = rest[taken:]
	}
	if o.fields == nil {
		return errFieldsMissing
	}
	return nil
}

func (o *fieldOptions) parseOption(c *call, rest [][]byte) (taken int, err error) {
	other, otherName, argsPerField := persisting, "PERSIST", 1
	if o.setting {
		other, otherName, argsPerField = keeping, "KEEPTTL", 2
	}
	word, form := rest[0], timeFormOf(rest[0])
	switch {
	case is(word, "fields") && o.fields != nil:
		return 0, errFieldsTwice
	case is(word, "fields") && len(rest) < 2:
		return 0, failure(wrongArity(c.cmd.name))
	case is(word, "fields"):
		o.fields, taken, err = cutFields(rest, argsPerField, failure("ERR invalid number of fields"))
		return taken, err
	case o.setting && (is(word, "fnx") || is(word, "fxx")):
		if o.condition != always {
			return 0, failure("ERR Only one of FXX or FNX arguments can be specified")
		}
		o.condition = conditionOf(word[1:])
		return 1, nil
	case form != other && !form.isTime():
		return 0, errUnknownArgument(word)
	case o.form != unspecified:
		return 0, failure("ERR Only one of EX, PX, EXAT, PXAT or " + otherName + " arguments can be specified")
	case form == other:
		o.form = form
		return 1, nil
	case len(rest) < 2:
		return 0, failure("ERR missing expire time")
	}
	o.form = form
	o.deadlineMs, err = c.fieldDeadline(form, rest[1])
	return 2, err
}

func hGetEx(c *call) error {
	value, err := c.read(keyspace.Hash)
	if err != nil {
		return err
	}
	var o fieldOptions
	if err := o.parse(c); err != nil {
		return err
	}
	if o.form == unspecified {
		c.fields(&value, o.fields)
		return nil
	}
	key, err := c.open(keyspace.Hash)
	if err != nil {
		return err
	}
	c.array(len(o.fields))
	for _, name := range o.fields {
		c.field(&key.Value, name)
		if o.form == persisting {
			key.PersistField(name)
		} else {
			key.ExpireFieldAt(name, o.deadlineMs)
		}
	}
	return nil
}

func hSetEx(c *call) error {
	o := fieldOptions{setting: true}
	if err := o.parse(c); err != nil {
		return err
	}
	key, err := c.open(keyspace.Hash)
	if err != nil {
		return err
	}
	for at := 0; at < len(o.fields) && o.condition != always; at += 2 {
		if _, found := key.Field(o.fields[at]); found != (o.condition == ifExists) {
			c.truth(false)
			return nil
		}
	}
	for at := 0; at < len(o.fields); at += 2 {
		switch name, text := o.fields[at], o.fields[at+1]; {
		case o.form == keeping:
			old, _ := key.Field(name)
			key.SetField(name, text, old.DeadlineMs)
		case o.form.isTime() && o.deadlineMs <= c.nowMs():
			key.DeleteField(name)
		default:
			key.SetField(name, text, o.deadlineMs)
		}
	}
	c.truth(true)
	return nil
}
